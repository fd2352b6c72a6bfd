/// Stands in for the example NPU's chip, to give placement a device that beats a vectorised host on
/// some nodes and loses on others. No simulation is that fast, so this one only takes the time that
/// such a chip would, and computes nothing.
#include <time.h>

#include "chip.h"

/// A small array of multipliers behind a narrow bus: dense convolutions with long filters pay, and
/// depthwise ones, which fill one row of the array, and elementwise work do not.
double npu_chip_estimate_ns(const npu_instruction* instruction) {
    const double launch_ns = 2000;
    const double ns_per_element = 0.6;
    const double count = (double)instruction->count;
    if (instruction->opcode != NPU_CONVOLVE) return launch_ns + count * ns_per_element;
    const npu_convolution* c = &instruction->convolution;
    const double ns_per_product = c->groups == 1 ? 0.004 : 0.25;
    const double products = (double)c->kernel[0] * c->kernel[1] * c->input[2] / c->groups;
    return launch_ns + count * (ns_per_element + ns_per_product * products);
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is the real chip's.
void npu_chip_execute(const npu_instruction* instruction, const float* const inputs[3],
                      float* output) {
    (void)inputs;
    (void)output;
    const uint64_t end = npu_chip_clock_ns() + (uint64_t)npu_chip_estimate_ns(instruction);
    while (npu_chip_clock_ns() < end) {
    }
}

uint64_t npu_chip_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}
