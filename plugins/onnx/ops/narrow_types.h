/// Tensors of 2 and 4 bits, which are held as i8 or u8.
#ifndef TENON_ONNX_OPS_NARROW_TYPES_H
#define TENON_ONNX_OPS_NARROW_TYPES_H

#include "call.h"
#include "format/tensor_data.h"

/// The narrow type that the model gives the call's input `index`; no bits if it has another.
reader_packing onnx_packing_of_input(const onnx_call* call, uint32_t index);
/// `x` as Cast converts it: rounded to a whole number, of which the low bits are kept.
const tn_tensor* onnx_cast_to_narrow(const onnx_call* call, const tn_tensor* x,
                                     reader_packing packing);

#endif
