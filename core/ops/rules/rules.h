/// Every op's descriptor check and shape rule, and the checks that they share.
#ifndef TENON_CORE_OPS_RULES_H
#define TENON_CORE_OPS_RULES_H

#include "ops/op_table.h"

tn_shape_rule tn_infer_unary, tn_infer_binary, tn_infer_compare, tn_infer_select, tn_infer_cast,
    tn_infer_clamp, tn_infer_activation, tn_infer_check, tn_infer_prelu, tn_infer_add_mul_add;
tn_shape_rule tn_infer_quantize, tn_infer_dequantize, tn_infer_rescale, tn_infer_table,
    tn_infer_fake_quantize, tn_infer_dynamic_quantize;
tn_shape_rule tn_infer_matmul, tn_infer_fully_connected, tn_infer_einsum, tn_infer_attention;
tn_shape_rule tn_infer_rotary, tn_infer_matmul_integer;
tn_shape_rule tn_infer_conv, tn_infer_pool, tn_infer_resize, tn_infer_detection;
tn_shape_rule tn_infer_reduce, tn_infer_arg_min_max, tn_infer_cumsum, tn_infer_top_k;
tn_shape_rule tn_infer_softmax, tn_infer_batch_norm, tn_infer_instance_norm, tn_infer_layer_norm,
    tn_infer_local_response_norm;
tn_shape_rule tn_infer_reshape, tn_infer_transpose, tn_infer_slice, tn_infer_concat, tn_infer_stack,
    tn_infer_split, tn_infer_pad, tn_infer_broadcast, tn_infer_tile, tn_infer_reverse,
    tn_infer_channel_shuffle, tn_infer_depth_space, tn_infer_batch_space, tn_infer_copy,
    tn_infer_shape, tn_infer_range;
tn_shape_rule tn_infer_gather, tn_infer_gather_nd, tn_infer_gather_elements, tn_infer_scatter_nd,
    tn_infer_one_hot;
tn_shape_rule tn_infer_nonzero, tn_infer_suppression, tn_infer_unique;
tn_shape_rule tn_infer_block_matmul, tn_infer_block_gather, tn_infer_cache_update;
tn_shape_rule tn_infer_lstm, tn_infer_quantized_lstm, tn_infer_gru;
tn_shape_rule tn_infer_random, tn_infer_roi_align;

/// Returns `TN_INVALID` from the calling rule, with a formatted reason, unless `condition` holds.
#define TN_REQUIRE(condition, ...)                 \
    do {                                           \
        if (!(condition)) {                        \
            tn_fail(why, TN_INVALID, __VA_ARGS__); \
            return TN_INVALID;                     \
        }                                          \
    } while (0)

/// Classes of element types. A tensor is in exactly one.
enum {
    TN_CLASS_FLOAT = 1 << 0,
    TN_CLASS_NARROW = 1 << 1,  ///< Plain u8, i8 and i16.
    TN_CLASS_WIDE = 1 << 2,    ///< Plain i32 and i64.
    TN_CLASS_BOOL = 1 << 3,
    TN_CLASS_QUANTIZED = 1 << 4,    ///< u8, i8 and i16, per tensor.
    TN_CLASS_ACCUMULATOR = 1 << 5,  ///< u16, i32 and i64, quantized per tensor.
    TN_CLASS_PER_CHANNEL = 1 << 6,
    TN_CLASS_UNSIGNED = 1 << 7,  ///< Plain u16, u32 and u64.

    TN_CLASS_INTEGER = TN_CLASS_NARROW | TN_CLASS_WIDE | TN_CLASS_UNSIGNED,
    TN_CLASS_REAL = TN_CLASS_FLOAT | TN_CLASS_QUANTIZED,
    TN_CLASS_NUMBER = TN_CLASS_REAL | TN_CLASS_INTEGER,
};
uint32_t tn_class_of(const tn_tensor* tensor);

/// Sums and products of sizes stick at this value, which no dimension may have.
#define TN_SIZE_OVERFLOW INT64_MAX
int64_t tn_size_add(int64_t a, int64_t b);
int64_t tn_size_multiply(int64_t a, int64_t b);

/// Gives `y` the type and quantization of `x`.
void tn_copy_type(tn_tensor* y, const tn_tensor* x);
void tn_copy_shape(tn_tensor* y, const tn_tensor* x);
/// Gives `y` the shape of `x`, which has room for it, with a new `axis` of `size`.
void tn_insert_axis(tn_tensor* y, const tn_tensor* x, uint32_t axis, int64_t size);

/// In these checks, `name` is what messages call the operand or field.
tn_status tn_check_class(const char* name, const tn_tensor* x, uint32_t classes, tn_message* why);
tn_status tn_check_dtype(const char* name, const tn_tensor* x, tn_dtype dtype, tn_message* why);
/// `x` has the type and quantization of `other`.
tn_status tn_check_same_type(const char* name, const tn_tensor* x, const tn_tensor* other,
                             tn_message* why);
/// `x` has the class and type of `other`, with any scale and zero point.
tn_status tn_check_alike(const char* name, const tn_tensor* x, const tn_tensor* other,
                         tn_message* why);
/// A bias or gain of `x`: f32, or of x's type, or quantized where x is. It may be NULL.
tn_status tn_check_parameter(const char* name, const tn_tensor* parameter, const tn_tensor* x,
                             tn_message* why);
tn_status tn_check_rank(const char* name, const tn_tensor* x, uint32_t min, uint32_t max,
                        tn_message* why);
/// These three pass a NULL `x`.
tn_status tn_check_shape(const char* name, const tn_tensor* x, uint32_t rank, const int64_t* dims,
                         tn_message* why);
tn_status tn_check_vector(const char* name, const tn_tensor* x, int64_t size, tn_message* why);
tn_status tn_check_broadcasts_to(const char* name, const tn_tensor* x, const tn_tensor* target,
                                 tn_message* why);
tn_status tn_check_single(const char* name, const tn_tensor* x, tn_message* why);
tn_status tn_check_range(const char* name, int64_t value, int64_t min, int64_t max,
                         tn_message* why);
tn_status tn_check_at_least(const char* name, int64_t value, int64_t min, tn_message* why);
tn_status tn_check_axis(int32_t axis, uint32_t rank, tn_message* why);
tn_status tn_check_axis_mask(uint32_t axes, uint32_t rank, tn_message* why);

/// `x` is an i32 vector of one element, or of `count`. It may be NULL.
tn_status tn_check_per_batch(const char* name, const tn_tensor* x, int64_t count, tn_message* why);

/// Gives `y` the shape that all of `inputs` broadcast to.
tn_status tn_broadcast_shapes(tn_tensor* y, uint32_t count, const tn_tensor* const* inputs,
                              tn_message* why);
/// `y` holds elements of `x`, which is not quantized per channel. A stated type must agree.
tn_status tn_keep_type(tn_tensor* y, const tn_tensor* x, tn_message* why);
/// The same for any `x`, whose channel axis becomes y's `axis` from `first_channel` on. A negative
/// `axis` says that the op breaks that axis up.
tn_status tn_keep_channels(tn_tensor* y, const tn_tensor* x, int32_t axis, int64_t first_channel,
                           tn_message* why);
/// `y` is computed from `x`: it has x's type, but may state a quantization of its own.
tn_status tn_computed_type(tn_tensor* y, const tn_tensor* x, tn_message* why);
/// `y` is plain `dtype`, or plain `alternative` if it states that.
tn_status tn_fixed_type(tn_tensor* y, tn_dtype dtype, tn_dtype alternative, tn_message* why);
/// Checks the types of a convolution or matrix product whose weights have their output channels on
/// `channel_axis`, and gives `y` its type.
tn_status tn_product_type(const tn_node* node, uint32_t channel_axis, tn_tensor* y,
                          tn_message* why);

#endif
