/// A target under the names that libFuzzer calls.
#include "target.h"

TN_API int LLVMFuzzerInitialize(int* argc, char*** argv);
TN_API int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int LLVMFuzzerInitialize(int* argc, char*** argv) {
    (void)argc;
    (void)argv;
    fuzz_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    fuzz_try(data, size);
    return 0;
}
