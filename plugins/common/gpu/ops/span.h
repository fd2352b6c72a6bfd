/// Work along the middle axis of a tensor that is seen as [outer, size, inner]. A long axis is cut
/// into chunks, both to fill the device and to stay within `GPU_MOST_ITERATIONS`.
#ifndef TENON_GPU_OPS_SPAN_H
#define TENON_GPU_OPS_SPAN_H

#include "kernels/span.h"
#include "recipe.h"
#include "sizes.h"

typedef struct gpu_span {
    int64_t outer;
    int64_t size;
    int64_t inner;
} gpu_span;

/// With the axes `first` to `end - 1` in the middle.
static inline gpu_span gpu_span_of(const tn_tensor* x, uint32_t first, uint32_t end) {
    return (gpu_span){tn_dims_product(x, 0, first), tn_dims_product(x, first, end),
                      tn_dims_product(x, end, x->rank)};
}

/// The size of the axis that vectors run along, and a norm's gamma and beta with them.
static inline int64_t gpu_span_width(gpu_span span) {
    return span.inner == 1 ? span.size : span.inner;
}

/// The chunk for a kernel that uses "chunks.inc". A general recipe's is as long as a loop may be.
int64_t gpu_line_chunk(const gpu_recipe* recipe, gpu_span span);

/// Appends a launch of such a kernel.
gpu_launch* gpu_add_line_launch(gpu_recipe* recipe, const char* kernel, gpu_span span,
                                int64_t chunk, tn_dtype type);

/// How a kernel that uses "span.inc" covers a span.
typedef struct gpu_sweep {
    gpu_span span;
    uint32_t lanes;
    uint32_t
        team;  ///< The work-items that share a row or a vector of columns; 1 without cooperation.
    int64_t chunk;
} gpu_sweep;

/// It has teams only for rows.
gpu_sweep gpu_sweep_of(const gpu_recipe* recipe, gpu_span span);

/// The longest chunk that the sweep's work-items may loop over.
int64_t gpu_longest_chunk(const gpu_sweep* sweep);

/// Appends a launch of `kernel`, whose parameters are `p` with the sweep's geometry.
gpu_launch* gpu_add_sweep(gpu_recipe* recipe, const char* kernel, const gpu_sweep* sweep,
                          tn_dtype type, struct span_parameters p);

/// A reduction of floats or plain integers.
typedef struct gpu_reduction {
    gpu_span span;
    int32_t operation;  ///< ADD, MUL, MAX or MIN.
    gpu_view x;
    tn_dtype type;
    gpu_view result;
    tn_dtype result_type;  ///< Of integers: `type`.
    // The rest is for floats.
    bool negates;  ///< x.
    bool pivots;   ///< See `SPAN_PIVOTS`.
    int32_t term;
    /// For the means, if the last element stands for fewer terms than the others: its share.
    float last_weight;
    gpu_view centres;  ///< f32 [outer, inner], or nowhere for zeros.
    float beta;
} gpu_reduction;

/// The type of a reduction's partial results.
static inline tn_dtype gpu_partial_type(tn_dtype type) {
    return tn_dtype_is_float(type) ? TN_F32 : type;
}

/// Scratch for [outer, size, inner] of `type`.
static inline gpu_view gpu_span_scratch(gpu_recipe* recipe, gpu_span span, tn_dtype type) {
    return gpu_scratch(recipe, (size_t)(span.outer * span.size * span.inner) * tn_dtype_size(type));
}

/// Adds one launch, whose result is [outer, chunks, inner].
void gpu_reduce_chunks(gpu_recipe* recipe, const gpu_reduction* reduction, int64_t chunk);

/// Adds as many launches as it takes to get [outer, inner].
void gpu_reduce(gpu_recipe* recipe, gpu_reduction reduction);

#endif
