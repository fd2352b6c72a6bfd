/// Ops that a plugin defines.
#ifndef TENON_OPS_CUSTOM_H
#define TENON_OPS_CUSTOM_H

#include <tenon/tensor.h>

enum {
    TN_ATTRIBUTE_INTS = 1,    ///< `count` of int64_t.
    TN_ATTRIBUTE_FLOATS = 2,  ///< `count` of float.
    TN_ATTRIBUTE_BYTES = 3,   ///< `count` bytes, which in a graph are followed by a NUL.
};

/// A named, typed value. A scalar is an array of one.
typedef struct tn_attribute {
    uint32_t struct_size;
    int32_t type;
    const char* name;
    size_t count;
    const void* values;
} tn_attribute;

/// The size of one of an attribute's values; 0 for an unknown type.
static inline size_t tn_attribute_size(int32_t type) {
    static const size_t sizes[] = {0, sizeof(int64_t), sizeof(float), 1};
    return (size_t)type < TN_COUNT(sizes) ? sizes[type] : 0;
}

/// TN_OP_CUSTOM: any inputs -> any outputs. The plugin that lists `name` in its
/// `tn_custom_op_extension` supplies the shape rule. The builder copies all that this points to.
typedef struct tn_custom_desc {
    uint32_t struct_size;
    uint32_t attribute_count;
    const char* name;
    const tn_attribute* const* attributes;
} tn_custom_desc;

#endif
