#include "resources.h"

#include <dirent.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>

#include "session.h"

/// How many lines of `path` hold `part`. `out_number` gets what follows it in the last.
static long count_lines(const char* path, const char* part, long* out_number) {
    FILE* file = fopen(path, "re");
    if (!file) give_up("cannot read %s", path);
    long count = 0;
    char line[2 * PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        const char* found = strstr(line, part);
        count += found != NULL;
        if (found && out_number) *out_number = strtol(found + strlen(part), NULL, 10);
    }
    fclose(file);
    return count;
}

static long status_field(const char* name) {
    long number = 0;
    if (count_lines("/proc/self/status", name, &number) != 1) give_up("there is no %s", name);
    return number;
}

static long count_descriptors(void) {
    DIR* listing = opendir("/proc/self/fd");
    if (!listing) give_up("cannot list the open files");
    long count = 0;
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

resources resources_now(void) {
    malloc_trim(0);
    const struct mallinfo2 heap = mallinfo2();
    return (resources){.resident_kib = status_field("RssAnon:") + status_field("RssShmem:"),
                       .address_kib = status_field("VmSize:"),
                       .malloc_bytes = (long)(heap.uordblks + heap.hblkhd),
                       .mappings = count_lines("/proc/self/maps", "\n", NULL),
                       .descriptors = count_descriptors(),
                       .threads = status_field("Threads:")};
}

long peak_resident_kib(void) {
    return status_field("VmHWM:");
}

bool is_mapped(const char* path) {
    char absolute[PATH_MAX];
    if (!realpath(path, absolute)) give_up("cannot resolve %s", path);
    return count_lines("/proc/self/maps", absolute, NULL) > 0;
}
