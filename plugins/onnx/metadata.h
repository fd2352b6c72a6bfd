/// The standard image entries of a model's metadata_props.
#ifndef TENON_ONNX_METADATA_H
#define TENON_ONNX_METADATA_H

#include "format/model.h"

/// Sets the `metadata` of the model's source.
tn_status onnx_read_metadata(onnx_model* model, tn_message* why);

#endif
