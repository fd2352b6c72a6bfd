/// What the ops on quantized tensors share: their kernels' common parameters.
#ifndef TENON_GPU_INTEGER_CODES_H
#define TENON_GPU_INTEGER_CODES_H

#include <tenon/kit.h>

#include "kernels/codes.h"
#include "op.h"
#include "ops/host_table.h"
#include "ops/sizes.h"

/// The iterations that a kernel's main loops may take. The rest is left for its short ones.
#define GPU_CODE_ITERATIONS (GPU_MOST_ITERATIONS - 4000)

static inline bool gpu_is_bytes(const tn_tensor* tensor) {
    return tensor->dtype == TN_U8 || tensor->dtype == TN_I8;
}

/// What a byte of `tensor` is XORed with to be unsigned; its zero point rises by as much.
static inline int32_t gpu_unsigned_flip(const tn_tensor* tensor) {
    return tensor->dtype == TN_I8 ? 0x80 : 0;
}

static inline int32_t gpu_float_word(float value) {
    return (int32_t)tn_f32_bits(value);
}

/// The lanes for a kernel whose vectors run along channels. Layers often have a multiple of eight.
static inline uint32_t gpu_channel_lanes(const gpu_device* device) {
    return gpu_stream_lanes(device) >= 8 ? 8 : 4;
}

/// Declines a node whose first input is not quantized.
tn_status gpu_require_quantized(const gpu_device* device, const tn_node* node, tn_message* why);

/// The SCALING_ value for the node's rounding and multipliers.
int32_t gpu_scaling_of(const tn_node* node);

/// A multiplier as the kernels take it.
typedef struct gpu_multiplier {
    int32_t word;  ///< A mantissa, or the bits of an f32.
    int32_t exponent;
} gpu_multiplier;

gpu_multiplier gpu_multiplier_of(double multiplier, int32_t scaling);

/// Fills a kernel's `y` for the node's output and clamp, with `zero` as the zero point.
void gpu_describe_output(const tn_node* node, int32_t scaling, int32_t zero, int32_t out[Y_WORDS]);

/// Declines a two-dimensional window whose positions, padding included, could overflow an `int`.
tn_status gpu_require_near_window(const tn_tensor* x, const int32_t* before, const int32_t* after,
                                  const int32_t* strides, const int32_t* dilations,
                                  tn_message* why);

/// Appends a loose launch of `lanes` from the node's first input to its output, whose first axis
/// covers `columns` in vectors.
gpu_launch* gpu_add_code_launch(gpu_recipe* recipe, const tn_node* node, const char* kernel,
                                uint32_t lanes, int64_t columns, int64_t y, int64_t z);

#endif
