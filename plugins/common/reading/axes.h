/// Small pieces of graph that work along axes. All follow the builder's rules for errors, and take
/// symbolic sizes, both in shapes and as arguments of the type `tn_size`.
#ifndef TENON_READING_AXES_H
#define TENON_READING_AXES_H

#include <tenon/build_ops.h>
#include <tenon/sizes.h>

/// A scalar that holds `size`.
const tn_tensor* reader_size_scalar(tn_builder* builder, tn_dtype dtype, tn_size size);
/// `size` if it is positive, and otherwise 0. Unlike `tn_size_max`, it never adds a guard.
tn_size reader_positive_part(tn_builder* builder, tn_size size);

/// `x` with a new axis of size 1.
const tn_tensor* reader_insert_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis);
/// `x` without the axes of size 1 whose bits are set in `axes`.
const tn_tensor* reader_drop_axes(tn_builder* builder, const tn_tensor* x, uint32_t axes);
/// Element `index` of `axis`, without that axis. NULL if `x` is.
const tn_tensor* reader_pick(tn_builder* builder, const tn_tensor* x, uint32_t axis, tn_size index);
/// The `count` parts, at least one, along a new axis.
const tn_tensor* reader_stack(tn_builder* builder, int64_t count, const tn_tensor* const* parts,
                              uint32_t axis);

/// The elements of `x` laid along `axis` of a tensor of `rank`, so that they broadcast.
const tn_tensor* reader_along_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis,
                                   uint32_t rank);
/// 0 to `count` - 1, laid out likewise.
const tn_tensor* reader_ramp(tn_builder* builder, tn_dtype dtype, tn_size count, uint32_t axis,
                             uint32_t rank);

/// `x` with `before` and `after` more elements on `axis`, of `value` or else zero. A negative count
/// crops.
const tn_tensor* reader_pad_axis(tn_builder* builder, const tn_tensor* x, uint32_t axis,
                                 tn_size before, tn_size after, const tn_tensor* value);
/// `x` with its elements `step` apart along `axis`, and `value`, or zeros, between them. `step` is
/// positive.
const tn_tensor* reader_spread(tn_builder* builder, const tn_tensor* x, uint32_t axis, int64_t step,
                               const tn_tensor* value);

/// `x` with the first `lengths[i]` elements along `time` reversed, for each index i of `batch`.
const tn_tensor* reader_reverse_sequences(tn_builder* builder, const tn_tensor* x,
                                          const tn_tensor* lengths, uint32_t time, uint32_t batch);

/// The plain integers of `x`; `x` itself unless it is quantized.
const tn_tensor* reader_raw(tn_builder* builder, const tn_tensor* x);

#endif
