/// Tensors whose bytes are in other files, which must lie below the model's folder.
#ifndef TENON_ONNX_EXTERNAL_DATA_H
#define TENON_ONNX_EXTERNAL_DATA_H

#include <onnx.pb-c.h>

#include "names.h"

/// Set `model_path` and zero the rest.
typedef struct onnx_external_files {
    const char* model_path;  ///< NULL for a model in memory. Valid only while the model is opened.
    onnx_names by_location;
    struct onnx_mapping* mappings;
} onnx_external_files;

/// Finds the `size` bytes of `tensor`. Each file is mapped once.
tn_status onnx_map_external(onnx_external_files* files, onnx_arena* arena,
                            const Onnx__TensorProto* tensor, size_t size, const uint8_t** out_data,
                            tn_message* why);
void onnx_unmap_external(onnx_external_files* files);

#endif
