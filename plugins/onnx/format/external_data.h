/// Tensors whose bytes are in other files.
#ifndef TENON_ONNX_EXTERNAL_DATA_H
#define TENON_ONNX_EXTERNAL_DATA_H

#include <onnx.pb-c.h>
#include <tenon/plugin/reader.h>

#include "names.h"

/// Set `model` and zero the rest.
typedef struct onnx_external_files {
    const tn_model_file* model;  ///< Valid only while the model is opened.
    onnx_names by_location;
} onnx_external_files;

/// Finds the address of the `size` bytes of `tensor`, without fetching them. Each file is opened
/// once.
tn_status onnx_locate_external(onnx_external_files* files, reader_arena* arena,
                               const Onnx__TensorProto* tensor, size_t size,
                               const uint8_t** out_data, tn_message* why);

#endif
