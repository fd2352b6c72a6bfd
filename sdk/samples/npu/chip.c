#include "chip.h"

#include <math.h>
#include <stddef.h>
#include <time.h>

static float clamp(const npu_instruction* instruction, float value) {
    if (value < instruction->min) return instruction->min;
    return value > instruction->max ? instruction->max : value;
}

/// Where element `index` of an operand is.
static int64_t place_of(const npu_address* operand, int64_t index) {
    if (!operand->pitch) return index;
    return index / operand->channels * operand->pitch + index % operand->channels;
}

/// Adds the window at (`row`, `column`) of one image to `sums`, for `count` output channels of one
/// group. `x` points at the group's first channel, and its pixels are `pitch` apart.
static void accumulate(const npu_convolution* c, const float* x, int64_t pitch,
                       const float* weights, int64_t row, int64_t column, int32_t count,
                       float* sums) {
    const int64_t depth = c->input[2] / c->groups;
    const int64_t filter = depth * c->kernel[0] * c->kernel[1];
    for (int64_t tap = 0; tap < (int64_t)c->kernel[0] * c->kernel[1]; tap++) {
        const int64_t h =
            row * c->strides[0] - c->padding[0] + tap / c->kernel[1] * c->dilations[0];
        const int64_t w =
            column * c->strides[1] - c->padding[1] + tap % c->kernel[1] * c->dilations[1];
        if (h < 0 || h >= c->input[0] || w < 0 || w >= c->input[1]) continue;
        const float* pixel = x + (h * c->input[1] + w) * pitch;
        for (int64_t k = 0; k < depth; k++) {
            for (int32_t o = 0; o < count; o++)
                sums[o] += pixel[k] * weights[o * filter + tap * depth + k];
        }
    }
}

static void convolve(const npu_instruction* instruction, const float* const inputs[3],
                     float* output) {
    const npu_convolution* c = &instruction->convolution;
    const int64_t depth = c->input[2] / c->groups;
    const int32_t per_group = c->output[2] / c->groups;
    const int64_t pixels = (int64_t)c->output[0] * c->output[1];
    const int64_t pitch = place_of(&instruction->inputs[0], c->input[2]);
    for (int64_t at = 0; at < c->batch * pixels; at++) {
        const float* image = inputs[0] + at / pixels * c->input[0] * c->input[1] * pitch;
        float* y = output + place_of(&instruction->output, at * c->output[2]);
        for (int32_t first = 0, count = 0; first < c->output[2]; first += count) {
            const int32_t left = per_group - first % per_group;
            count = left < instruction->burst ? left : instruction->burst;
            float sums[NPU_LONGEST_BURST] = {0};
            accumulate(c, image + first / per_group * depth, pitch,
                       inputs[1] + first * depth * c->kernel[0] * c->kernel[1],
                       at % pixels / c->output[1], at % c->output[1], count, sums);
            for (int32_t o = 0; o < count; o++) {
                *y++ = clamp(instruction, sums[o] + (inputs[2] ? inputs[2][first + o] : 0));
            }
        }
    }
}

static float apply(const npu_instruction* instruction, float a, float b) {
    switch (instruction->opcode) {
        case NPU_ADD: return a + b;
        case NPU_SUB: return a - b;
        case NPU_MUL: return a * b;
        case NPU_SOFT_CLIP: return instruction->limit * tanhf(a / instruction->limit);
        default: return a;
    }
}

void npu_chip_execute(const npu_instruction* instruction, const float* const inputs[3],
                      float* output) {
    if (instruction->opcode == NPU_CONVOLVE) {
        convolve(instruction, inputs, output);
        return;
    }
    const npu_address* from = instruction->inputs;
    for (int64_t i = 0; i < instruction->count; i++) {
        const float a = inputs[0][place_of(&from[0], i % instruction->periods[0])];
        const float b = inputs[1] ? inputs[1][place_of(&from[1], i % instruction->periods[1])] : 0;
        output[place_of(&instruction->output, i)] = clamp(instruction, apply(instruction, a, b));
    }
}

/// The figures are about what the simulation takes. A burst costs the same however few channels it
/// has, and does not cross groups, so a depthwise convolution pays a whole one for each element.
double npu_chip_estimate_ns(const npu_instruction* instruction) {
    const double count = (double)instruction->count;
    if (instruction->opcode != NPU_CONVOLVE) {
        const double ns_per_element = instruction->opcode == NPU_SOFT_CLIP ? 25 : 4;
        return count * ns_per_element;
    }
    const double ns_per_burst = 10;
    const double ns_per_tap = 1.5;
    const double ns_per_input_channel = 3.8;
    const npu_convolution* c = &instruction->convolution;
    const double per_group = (double)c->output[2] / c->groups;
    const double bursts = count / per_group * ceil(per_group / instruction->burst);
    const double taps = (double)c->kernel[0] * c->kernel[1];
    const double depth = (double)c->input[2] / c->groups;
    return bursts * (ns_per_burst + taps * (ns_per_tap + depth * ns_per_input_channel));
}

uint64_t npu_chip_clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}
