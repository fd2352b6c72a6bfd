/// ONNX files: opened, turned into a graph, and run on ref.
#include "models.h"

void fuzz_start(void) {
    fuzz_runtime();
}

void fuzz_try(const uint8_t* data, size_t size) {
    fuzz_reader("onnx", data, size);
}
