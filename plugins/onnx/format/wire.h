/// From a file's bytes to protobuf-c's messages.
#ifndef TENON_ONNX_WIRE_H
#define TENON_ONNX_WIRE_H

#include <onnx.pb-c.h>
#include <tenon/plugin/reader.h>

#include "memory.h"

/// Whether `file` starts as a ModelProto does. The format has no magic number.
bool onnx_recognises(const tn_model_file* file);

/// Unpacks the model into `arena`, without its tensors' bytes and its documentation strings.
tn_status onnx_unpack(const tn_model_file* file, reader_arena* arena, Onnx__ModelProto** out_model,
                      tn_message* why);

/// The bytes, in the file, of the `raw_data` or packed `float_data` of an unpacked tensor that has
/// `has_raw_data` set.
ProtobufCBinaryData onnx_bytes_in_file(const Onnx__TensorProto* tensor);

#endif
