/// The command's own reading of audio headers, which comes before libsndfile's.
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "files/audio_length.h"
#include "target.h"

void fuzz_start(void) {
}

void fuzz_try(const uint8_t* data, size_t size) {
    file_contents file = {"audio", memcpy(allocate(size + 1, 1), data, size), size};
    audio_settle_length(&file);
    FUZZ_REQUIRE(file.data[file.size] == 0);
    free(file.data);
}
