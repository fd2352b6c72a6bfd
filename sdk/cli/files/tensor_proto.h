/// ONNX's TensorProto, the .pb files of its test data.
#ifndef TENON_CLI_FILES_TENSOR_PROTO_H
#define TENON_CLI_FILES_TENSOR_PROTO_H

#include "files/array.h"
#include "files/file.h"

/// Reads a tensor whose elements are in `raw_data` or in one of the typed fields.
tn_status tensor_proto_parse(const file_contents* file, stored_array* out_array, tn_message* why);

#endif
