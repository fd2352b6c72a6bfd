/// A simulated accelerator. In a real backend, the vendor's driver stands here.
#ifndef NPU_CHIP_H
#define NPU_CHIP_H

#include <stdint.h>

enum { NPU_ADD = 1, NPU_SUB, NPU_MUL, NPU_COPY, NPU_CONVOLVE, NPU_SOFT_CLIP };

/// The most output channels that the convolution engine works on at once, and how many it takes
/// when it is not tuned.
enum { NPU_LONGEST_BURST = 8, NPU_DEFAULT_BURST = 4 };

/// Programs address memory through base registers, so that one program serves every context.
typedef struct npu_address {
    int64_t base;  ///< -1 for an absent operand.
    int64_t offset;
    int64_t channels;
    int64_t pitch;  ///< Elements from one pixel to the next, where they are padded; otherwise 0.
} npu_address;

typedef struct npu_convolution {
    int32_t batch;
    int32_t input[3];  ///< Height, width and channels; so is `output`.
    int32_t output[3];
    int32_t kernel[2];
    int32_t strides[2];
    int32_t dilations[2];
    int32_t padding[2];
    int32_t groups;
} npu_convolution;

/// It holds no pointer, so a program can be stored as it is.
typedef struct npu_instruction {
    int32_t opcode;
    int32_t burst;
    npu_address inputs[3];
    npu_address output;
    int64_t count;       ///< Elements of the output.
    int64_t periods[2];  ///< An elementwise input repeats after this many elements.
    float min;
    float max;
    float limit;  ///< Of NPU_SOFT_CLIP.
    npu_convolution convolution;
} npu_instruction;

/// Runs one instruction, on its operands' resolved addresses.
void npu_chip_execute(const npu_instruction* instruction, const float* const inputs[3],
                      float* output);

/// About how long that takes.
double npu_chip_estimate_ns(const npu_instruction* instruction);

uint64_t npu_chip_clock_ns(void);

#endif
