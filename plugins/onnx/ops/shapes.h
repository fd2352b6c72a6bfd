/// Small pieces of graph that many ops need: reshapes, layouts and index ramps.
#ifndef TENON_ONNX_SHAPES_H
#define TENON_ONNX_SHAPES_H

#include "axes.h"
#include "call.h"
#include "halves.h"

/// A list of sizes as two arguments, its length and itself: `tn_build_reshape(b, x, ONNX_DIMS(n))`.
#define ONNX_DIMS(...) \
    (uint32_t) TN_COUNT(((const int64_t[]){__VA_ARGS__})), ((const int64_t[]){__VA_ARGS__})
/// A permutation, likewise.
#define ONNX_AXES(...) \
    (uint32_t) TN_COUNT(((const int32_t[]){__VA_ARGS__})), ((const int32_t[]){__VA_ARGS__})

/// The largest size that the reader does arithmetic on, or makes a table for.
#define ONNX_MAX_SIZE (1 << 28)

/// As `onnx_require`, that `value` lies from `min` to `ONNX_MAX_SIZE`.
bool onnx_require_size(const onnx_call* call, const char* what, int64_t value, int64_t min);
/// The same for a size that may be symbolic.
bool onnx_require_range(const onnx_call* call, const char* what, tn_size size, int64_t min);

/// Refuses more than `READER_MAX_STEPS`. True if it does not, and nothing has failed before.
bool onnx_may_unroll(const onnx_call* call, int64_t steps);

/// Refuses a rank over `TN_MAX_RANK`. True if it does not, and nothing has failed before.
bool onnx_fits_rank(const onnx_call* call, size_t rank);

/// The shape that `list` spells; a scalar's on failure.
tn_shape_desc onnx_shape_of(const onnx_call* call, onnx_ints list);
/// A vector of i64.
const tn_tensor* onnx_int_vector(const onnx_call* call, size_t count, const int64_t* values);

/// `x` without `axis`, whose size is 1.
const tn_tensor* onnx_remove_axis(const onnx_call* call, const tn_tensor* x, uint32_t axis);
/// `x` with the shape of `model`.
const tn_tensor* onnx_reshape_like(const onnx_call* call, const tn_tensor* x,
                                   const tn_tensor* model);
/// The one element of `x`, with rank 0.
const tn_tensor* onnx_as_scalar(const onnx_call* call, const tn_tensor* x);
/// `x` as [all before `axis`, all from it on].
const tn_tensor* onnx_as_matrix(const onnx_call* call, const tn_tensor* x, uint32_t axis);
/// `x` as [all before `axis`, `axis`, all after it].
const tn_tensor* onnx_around_axis(const onnx_call* call, const tn_tensor* x, uint32_t axis);
/// 0 to `count` - 1 as i64, along `axis` of a tensor of `rank`.
const tn_tensor* onnx_ramp(const onnx_call* call, tn_size count, uint32_t axis, uint32_t rank);
/// The i64 matrix of column less row.
const tn_tensor* onnx_diagonals(const onnx_call* call, tn_size rows, tn_size columns);
/// A tensor of one value.
const tn_tensor* onnx_filled(const onnx_call* call, tn_dtype dtype, double value, uint32_t rank,
                             const int64_t* dims);

/// `x` with its axis `from` moved to `to`, and the others in their order.
const tn_tensor* onnx_move_axis(const onnx_call* call, const tn_tensor* x, uint32_t from,
                                uint32_t to);
/// [N, C, ...] to [N, ..., C], and back. The core cancels the pairs that meet.
const tn_tensor* onnx_channels_last(const onnx_call* call, const tn_tensor* x);
const tn_tensor* onnx_channels_first(const onnx_call* call, const tn_tensor* x);

/// A binary op whose second operand is a scalar of `x`'s type that holds `size`.
const tn_tensor* onnx_binary_size(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                  tn_size size);
/// Adds `rule` to the name of the nodes that follow, so that a run which one of them fails says
/// what was wrong. NULL goes back to the plain name.
void onnx_name_rule(const onnx_call* call, const char* rule);
/// `x`, unless an element is negative, which fails the run and names `rule`.
const tn_tensor* onnx_check_rule(const onnx_call* call, const tn_tensor* x, const char* rule);
/// Lengths or positions as a vector of i32. One that does not fit becomes the nearest that does.
const tn_tensor* onnx_as_lengths(const onnx_call* call, const tn_tensor* x);

/// Compares each element of `x` with `value`.
const tn_tensor* onnx_compare_scalar(const onnx_call* call, int32_t kind, const tn_tensor* x,
                                     double value);
/// `x` as floats that hold its values: itself, f32 for narrow integers, and f64 for wide ones.
const tn_tensor* onnx_as_real(const onnx_call* call, const tn_tensor* x);
/// Whether `x` is a constant whose one element is `value`.
bool onnx_is_scalar(const onnx_call* call, const tn_tensor* x, float value);

#endif
