/// Reading and writing the elements of a tensor of any type.
#ifndef TENON_CLI_BASE_ELEMENTS_H
#define TENON_CLI_BASE_ELEMENTS_H

#include <tenon/tensor.h>

/// Its bytes, with an empty axis counted as 1, in a type that cannot overflow.
double tensor_extent(const tn_tensor* tensor);

/// Gives `tensor` zeroed data, which `tensor_release` frees. Fails if it is over the limit.
tn_status tensor_allocate(tn_tensor* tensor, tn_message* why);
void tensor_release(tn_tensor* tensor);

/// The real value of element `index`: dequantized, if the tensor is quantized.
double element_real(const tn_tensor* tensor, int64_t index);

/// These write to a tensor from `tensor_allocate`. An integer type takes the nearest value that it
/// has; `element_set_real` quantizes first.
void element_set_raw(tn_tensor* tensor, int64_t index, double value);
void element_set_real(tn_tensor* tensor, int64_t index, double value);

#endif
