/// Turns a model's nodes into Tenon's.
#ifndef TENON_ONNX_EMIT_H
#define TENON_ONNX_EMIT_H

#include "ops/call.h"

/// A source's `emit`, for a model that is one graph.
void onnx_emit_model(tn_source* source, tn_builder* builder);

/// Release its scratch at the end.
onnx_emitter onnx_start_emitter(const onnx_model* model, tn_builder* builder);

typedef struct onnx_operands {
    uint32_t input_count;
    uint32_t output_count;
    onnx_value* inputs;
    onnx_value* outputs;
} onnx_operands;

/// Makes room for operands, which are all absent. False on failure.
bool onnx_start_operands(onnx_emitter* emitter, size_t input_count, size_t output_count,
                         onnx_operands* out_operands);
/// Emits `node` as its own op, or else as `stand_in`, and fills in the outputs.
void onnx_emit_node(onnx_scope* scope, const Onnx__NodeProto* node, const onnx_op* stand_in,
                    const onnx_operands* operands);
/// `value` as a graph's output `name`; NULL, with an error, unless it is a tensor.
const tn_tensor* onnx_result(tn_builder* builder, onnx_value value, const char* name);

#endif
