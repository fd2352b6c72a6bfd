#include "target.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_abort(const char* promise, const char* file, int line) {
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
    abort();
}

void fuzz_note(const char* text) {
    if (getenv("TENON_FUZZ_VERBOSE")) fprintf(stderr, "%s\n", text);
}

bool fuzz_succeeded(tn_status status, tn_message* why) {
    FUZZ_REQUIRE(status == TN_OK || why->text[0]);
    if (status != TN_OK && getenv("TENON_FUZZ_VERBOSE"))
        fprintf(stderr, "refused: %s\n", why->text);
    why->text[0] = '\0';
    return status == TN_OK;
}

const char* fuzz_file(const void* data, size_t size) {
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    FUZZ_REQUIRE(ftruncate(fd, (off_t)size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    FUZZ_REQUIRE(pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}
