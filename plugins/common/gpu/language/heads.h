/// Where an operand of attention lies in a tensor from which nodes would only move it.
#ifndef TENON_GPU_LANGUAGE_HEADS_H
#define TENON_GPU_LANGUAGE_HEADS_H

#include <tenon/node.h>

/// [batch, heads, rows, columns], among the elements of `tensor`. An axis of 1 has a stride of 0.
typedef struct gpu_heads {
    const tn_tensor* tensor;
    int64_t start;
    int64_t sizes[4];
    int64_t strides[4];
} gpu_heads;

/// A tensor of rank 4, as it is.
gpu_heads gpu_heads_of(const tn_tensor* tensor);

/// Whether the elements of a row lie side by side, as the kernels need.
static inline bool gpu_heads_have_dense_rows(const gpu_heads* heads) {
    return heads->sizes[3] == 1 || heads->strides[3] == 1;
}

/// Each of the next three moves `heads` to another tensor. They return false, with `heads` spoilt,
/// if the node does more than move elements, or if no strides describe the result.

/// From an output of a reshape, transposition, slice, split, broadcast or gather of one constant
/// index, to its input.
bool gpu_heads_before(gpu_heads* heads, const tn_node* node);

/// From the input of a reshape or transposition to its output.
bool gpu_heads_after(gpu_heads* heads, const tn_node* node);

/// To `whole`, which has the same rows, with these columns from `first_column` on.
bool gpu_heads_within(gpu_heads* heads, const tn_tensor* whole, int64_t first_column);

#endif
