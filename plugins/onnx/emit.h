/// Walks a model's graphs for one specialisation.
#ifndef TENON_ONNX_EMIT_H
#define TENON_ONNX_EMIT_H

#include <tenon/builder.h>

/// A source's `emit`.
void onnx_emit_model(tn_source* source, tn_builder* builder);

#endif
