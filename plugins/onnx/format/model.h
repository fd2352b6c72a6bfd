/// An opened ONNX model.
#ifndef TENON_ONNX_MODEL_H
#define TENON_ONNX_MODEL_H

#include <tenon/plugin/reader.h>

#include "external_data.h"

/// A function that the model defines.
typedef struct onnx_function {
    Onnx__FunctionProto* proto;
    int64_t opset;
    /// What the check at open has found. A function that nothing calls stays unchecked.
    enum { ONNX_UNCHECKED, ONNX_CHECKING, ONNX_CHECKED } state;
    size_t node_count;  ///< With every call in it expanded.
} onnx_function;

/// Nothing in it changes once it is open.
typedef struct onnx_model {
    tn_source source;
    reader_arena arena;
    onnx_external_files files;
    Onnx__ModelProto* proto;
    int64_t opset;  ///< Of the default domain; 0 if the model does not import it.
    onnx_names functions;
    reader_arena routine_arena;              ///< Holds `source.routine`.
    struct reader_unsupported* unsupported;  ///< NULL unless the model is only inspected.
} onnx_model;

/// The newest opset of the default domain whose changes are known here.
#define ONNX_NEWEST_OPSET 29

/// Graphs and function calls nest at most this deep.
#define ONNX_MAX_DEPTH 64

/// Room for "DOMAIN.OP". A name that fills it is refused.
typedef struct onnx_op_name {
    char text[512];
} onnx_op_name;

/// Writes "OP" for the default domain and "DOMAIN.OP" for another, and returns the text.
const char* onnx_op_name_of(const Onnx__NodeProto* node, onnx_op_name* out_name);
/// The node's name; that of its first output if it has none.
const char* onnx_node_name(const Onnx__NodeProto* node);
/// ONNX reserves names that start with two underscores for tools' notes, which mean nothing to an
/// op.
static inline bool onnx_is_internal_attribute(const char* name) {
    return name[0] == '_' && name[1] == '_';
}
/// NULL if none has that name.
const Onnx__AttributeProto* onnx_attribute_among(Onnx__AttributeProto* const* attributes,
                                                 size_t count, const char* name);
/// The function that `node` calls, or NULL.
onnx_function* onnx_function_of(const onnx_model* model, const Onnx__NodeProto* node);

/// Unpacks `file` into `model`, which has its host and is otherwise zeroed, and finds its opset and
/// functions.
tn_status onnx_parse(onnx_model* model, const tn_model_file* file, tn_message* why);

#endif
