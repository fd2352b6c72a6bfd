/// Extension: ops that the plugin defines. Backends run them as TN_OP_CUSTOM nodes.
#ifndef TENON_PLUGIN_CUSTOM_OP_H
#define TENON_PLUGIN_CUSTOM_OP_H

#include <tenon/plugin/entry.h>

#define TN_EXTENSION_CUSTOM_OP "tenon.custom_op"

typedef struct tn_custom_op_extension {
    uint32_t struct_size;
    /// Ends with NULL. An ONNX op outside the default domain is named "DOMAIN.OP".
    const char* const* names;
    /// Checks `node`, and sets the type, shape and per-tensor quantization of each of `outputs`.
    /// They arrive with the type that the model states, if any. Fails with `TN_INVALID` for wrong
    /// inputs or attributes. Thread: any, several at once.
    tn_status (*infer)(const tn_node* node, tn_tensor* const* outputs, tn_message* why);
} tn_custom_op_extension;

#endif
