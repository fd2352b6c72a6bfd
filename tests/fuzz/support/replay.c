/// Stands in for libFuzzer in an ordinary build: gives the target each file that is named.
#include <stdlib.h>
#include <sys/stat.h>

#include "target.h"

static void replay(const char* path) {
    FILE* stream = fopen(path, "rb");
    struct stat facts;
    FUZZ_REQUIRE(stream && fstat(fileno(stream), &facts) == 0);
    const size_t size = (size_t)facts.st_size;
    uint8_t* data = malloc(size ? size : 1);
    FUZZ_REQUIRE(data && fread(data, 1, size, stream) == size);
    fclose(stream);
    fuzz_try(data, size);
    free(data);
}

int main(int argc, char** argv) {
    fuzz_start();
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "Running: %s\n", argv[i]);
        replay(argv[i]);
    }
    return 0;
}
