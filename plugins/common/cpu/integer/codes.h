/// 8-bit tensors as the kernels see them, and the elementwise ops on them.
#ifndef TENON_CPU_INTEGER_CODES_H
#define TENON_CPU_INTEGER_CODES_H

#include "integer_kernels.h"
#include "workload.h"

static inline bool cpu_is_bytes(const tn_tensor* tensor) {
    return tensor->dtype == TN_U8 || tensor->dtype == TN_I8;
}

/// Declines all but u8 and i8 with one zero point.
static inline tn_status cpu_require_codes(const tn_tensor* tensor, tn_message* why) {
    if (cpu_is_bytes(tensor) && !tensor->channel_scales) return TN_OK;
    return tn_decline(why, "%s%s operand; the integer kernels take u8 and i8",
                      tensor->channel_scales ? "per-channel " : "", tn_dtype_name(tensor->dtype));
}

static inline cpu_codes cpu_codes_of(const tn_tensor* tensor) {
    const int32_t flip = tensor->dtype == TN_I8 ? 0x80 : 0;
    return (cpu_codes){flip, tensor->zero_point + flip, 0, UINT8_MAX};
}

/// The codes of a node's output, with its clamp.
static inline cpu_codes cpu_output_codes(const tn_node* node) {
    cpu_codes codes = cpu_codes_of(node->outputs[0]);
    const tn_range range = tn_output_range(node);
    codes.min = (int32_t)range.min + codes.flip;
    codes.max = (int32_t)range.max + codes.flip;
    return codes;
}

/// Whether the node's sums are scaled in f32: as it asks, or because fast math allows it.
static inline bool cpu_scales_in_f32(const tn_device* device, const tn_node* node) {
    return node->rounding != TN_ROUNDING_FIXED || (device->host->allow & TN_ALLOW_FAST_MATH);
}

static inline const cpu_integer_kernels* cpu_integer_kernels_of(const tn_device* device) {
    return cpu_level_of(device)->integer;
}

typedef struct cpu_code_op {
    cpu_code_map* map;
    cpu_code_params params;
} cpu_code_op;

/// Takes the quantized sum, difference and product of 8-bit tensors.
tn_status cpu_code_binary_supports(tn_device* device, const tn_node* node, tn_message* why);
cpu_code_op cpu_code_binary_of(const tn_device* device, const tn_node* node);

/// Quantizes f32 to the node's output.
cpu_code_op cpu_quantizer_of(const tn_device* device, const tn_node* node);

/// Applies an op with one input to one row.
static inline void cpu_code_op_row(const cpu_code_op* op, size_t count, const void* x, void* y) {
    const cpu_map_tile tile = {.rows = 1, .count = count, .inputs = {{.data = x}}, .output = y};
    op->map(&tile, &op->params);
}

typedef struct cpu_dynamic_range {
    float scale;
    int32_t zero_point;
} cpu_dynamic_range;

/// What TN_OP_DYNAMIC_QUANTIZE makes of bounds that include 0.
static inline cpu_dynamic_range cpu_dynamic_range_of(float min, float max) {
    const float step = (max - min) / UINT8_MAX;
    const float scale = step == 0 ? 1 : step;
    return (cpu_dynamic_range){scale,
                               (int32_t)tn_saturate(tn_round(-min / scale, TN_ROUNDING_FLOAT_EVEN),
                                                    tn_dtype_range(TN_U8))};
}

#endif
