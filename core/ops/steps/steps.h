/// The small steps that lowerings are written in. All follow the builder's rules for errors.
#ifndef TENON_CORE_OPS_STEPS_H
#define TENON_CORE_OPS_STEPS_H

#include <tenon/build_ops.h>
#include <tenon/numerics/quantize.h>

#include "ops/rules/rules.h"

static inline bool tn_is_half(const tn_tensor* tensor) {
    return tensor->dtype == TN_F16 || tensor->dtype == TN_BF16;
}

// Constants, in constants.c.

/// Zeroed room for `rows * columns` entries of a table. A table beyond the limit fails the builder
/// with `TN_UNSUPPORTED`, which leaves the node to a backend that takes it whole.
void* tn_table_room(tn_builder* builder, int64_t rows, int64_t columns, size_t entry_size);
/// A scalar of f32, or of an integer type, which wraps.
const tn_tensor* tn_real(tn_builder* builder, float value);
const tn_tensor* tn_integer(tn_builder* builder, tn_dtype dtype, int64_t value);
/// `value` as a scalar of x's type, which is f32, f64 or a plain integer.
const tn_tensor* tn_like(tn_builder* builder, const tn_tensor* x, double value);
/// A constant of an integer type with these `values`, which came from `tn_table_room`.
const tn_tensor* tn_integers(tn_builder* builder, tn_dtype dtype, uint32_t rank,
                             const int64_t* dims, const int64_t* values);
/// The vector `first + i * step`, of an integer type.
const tn_tensor* tn_iota(tn_builder* builder, tn_dtype dtype, int64_t count, int64_t first,
                         int64_t step);
/// A constant with the type and shape of `y`, which is empty.
const tn_tensor* tn_empty(tn_builder* builder, const tn_tensor* y);
/// i32 if it holds every index below `count`, or else i64.
tn_dtype tn_index_dtype(int64_t count);

// Arithmetic on f32, f64 or plain integers, in arithmetic.c.

const tn_tensor* tn_unary(tn_builder* builder, int32_t kind, const tn_tensor* x);
const tn_tensor* tn_binary(tn_builder* builder, int32_t kind, const tn_tensor* a,
                           const tn_tensor* b);
/// These two give `a` if `b` is NULL.
const tn_tensor* tn_add(tn_builder* builder, const tn_tensor* a, const tn_tensor* b);
const tn_tensor* tn_mul(tn_builder* builder, const tn_tensor* a, const tn_tensor* b);
const tn_tensor* tn_sub(tn_builder* builder, const tn_tensor* a, const tn_tensor* b);
const tn_tensor* tn_div(tn_builder* builder, const tn_tensor* a, const tn_tensor* b);
/// `x + value`, `x * value` and `x / value`; `x` itself where that is the result.
const tn_tensor* tn_plus(tn_builder* builder, const tn_tensor* x, double value);
const tn_tensor* tn_times(tn_builder* builder, const tn_tensor* x, double value);
const tn_tensor* tn_over(tn_builder* builder, const tn_tensor* x, double value);
const tn_tensor* tn_cast(tn_builder* builder, const tn_tensor* x, tn_dtype dtype);
/// Reduces `axes`, and keeps them with size 1.
const tn_tensor* tn_reduce(tn_builder* builder, int32_t kind, const tn_tensor* x, uint32_t axes);
/// `x` limited to `range`.
const tn_tensor* tn_limit(tn_builder* builder, const tn_tensor* x, tn_range range);
/// The f32 `x` rounded to whole numbers.
const tn_tensor* tn_rounded(tn_builder* builder, const tn_tensor* x, tn_rounding rounding);
/// `x / 2^shift`, with ties away from zero.
const tn_tensor* tn_shifted(tn_builder* builder, const tn_tensor* x, int32_t shift);
/// `tn_fixed_multiply` of the i64 `x`, with one multiplier or one for each index of its last axis.
const tn_tensor* tn_fixed_product(tn_builder* builder, const tn_tensor* x,
                                  const tn_fixed_multiplier* multipliers, int64_t count);
/// `x * weights^T + bias`; the bias may be NULL. Integers give their i32 accumulator.
const tn_tensor* tn_dense(tn_builder* builder, const tn_tensor* x, const tn_tensor* weights,
                          const tn_tensor* bias);

// Conversions between a node's operands and plain numbers, in conversion.c.

/// The real values of a quantized `x`, as f32; `x` itself if it is a float or NULL.
const tn_tensor* tn_to_real(tn_builder* builder, const tn_tensor* x);
/// The float `x` with the type of `y`.
const tn_tensor* tn_from_real(tn_builder* builder, const tn_tensor* x, const tn_tensor* y,
                              tn_rounding rounding);
/// The bits of `x` with the type of `y`; `x` itself if it has that type.
const tn_tensor* tn_relabel(tn_builder* builder, const tn_tensor* x, const tn_tensor* y);
/// The raw values of the integer `x`, as plain `dtype`. NULL for NULL.
const tn_tensor* tn_to_raw(tn_builder* builder, const tn_tensor* x, tn_dtype dtype);
/// The same, less the zero point.
const tn_tensor* tn_to_centred(tn_builder* builder, const tn_tensor* x, tn_dtype dtype);
/// The i32 or i64 `x` plus y's zero point, saturated, with the type of `y`.
const tn_tensor* tn_from_centred(tn_builder* builder, const tn_tensor* x, const tn_tensor* y);
/// The scales of `x`, as f32 that broadcasts to it.
const tn_tensor* tn_scales(tn_builder* builder, const tn_tensor* x);
/// A fixed-point TN_OP_RESCALE with the type of `y`.
const tn_tensor* tn_rescaled(tn_builder* builder, const tn_tensor* x, double multiplier,
                             const tn_tensor* y);
/// A constant of every value of x's 8- or 16-bit type, in order, with x's quantization.
const tn_tensor* tn_all_codes(tn_builder* builder, const tn_tensor* x);
/// The table of the UNARY or ACTIVATION `node`, over every code of its quantized input.
const tn_tensor* tn_table_of(tn_builder* builder, const tn_node* node);
const tn_tensor* tn_look_up(tn_builder* builder, const tn_tensor* x, const tn_tensor* table);

// Shapes, in shapes.c.

/// `x` with the dimensions listed; `x` itself if it has them.
#define TN_RESHAPE(builder, x, ...) \
    tn_reshape((builder), (x), TN_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})
/// `x` with its axes in the order listed.
#define TN_TRANSPOSE(builder, x, ...) \
    tn_transpose((builder), (x), TN_COUNT(((int32_t[]){__VA_ARGS__})), (int32_t[]){__VA_ARGS__})
const tn_tensor* tn_reshape(tn_builder* builder, const tn_tensor* x, uint32_t rank,
                            const int64_t* dims);
const tn_tensor* tn_transpose(tn_builder* builder, const tn_tensor* x, uint32_t rank,
                              const int32_t* axes);
/// `x` with the shape of `y`.
const tn_tensor* tn_reshape_as(tn_builder* builder, const tn_tensor* x, const tn_tensor* y);
/// The `size` elements of `axis` from `begin` on, `step` apart.
const tn_tensor* tn_stride(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t begin,
                           int64_t step, int64_t size);
const tn_tensor* tn_narrow(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t begin,
                           int64_t size);
/// The vector `x`, shaped to run along `axis` of a tensor of `rank`. NULL for NULL.
const tn_tensor* tn_along(tn_builder* builder, const tn_tensor* x, uint32_t axis, uint32_t rank);
/// Pads `axis` with the scalar `value`, or with real zero if that is NULL.
const tn_tensor* tn_pad_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t before,
                             int64_t after, const tn_tensor* value);
/// Replaces `axis` by the one or two axes of `indices`, which came from `tn_table_room`.
/// One that is equal to the axis's size picks `padding`, or real zero if that is NULL.
const tn_tensor* tn_pick(tn_builder* builder, const tn_tensor* x, uint32_t axis, uint32_t rank,
                         const int64_t* dims, const int64_t* indices, const tn_tensor* padding);

/// A window that slides along one axis, to `places` positions.
typedef struct tn_sliding {
    int64_t places;
    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t before;
} tn_sliding;

/// Replaces `axis` by two, [places, taps]. Taps outside `x` read `padding`, as for `tn_pick`.
const tn_tensor* tn_windows(tn_builder* builder, const tn_tensor* x, uint32_t axis,
                            tn_sliding window, const tn_tensor* padding);
/// Reduces each window along `axis`.
const tn_tensor* tn_reduce_windows(tn_builder* builder, int32_t kind, const tn_tensor* x,
                                   uint32_t axis, tn_sliding window, const tn_tensor* padding);

#endif
