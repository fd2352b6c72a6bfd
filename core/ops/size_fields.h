/// The fields of descriptors that may hold a symbolic size. <tenon/sizes.h> lists them for sources.
#ifndef TENON_CORE_SIZE_FIELDS_H
#define TENON_CORE_SIZE_FIELDS_H

#include <tenon/node.h>

/// An integer of 4 or 8 bytes.
typedef struct tn_size_field {
    void* address;
    size_t bytes;
} tn_size_field;

/// Field `index` of `desc`, a descriptor of `op`. False past the last.
bool tn_size_field_at(tn_op op, const void* desc, uint32_t index, tn_size_field* out_field);

static inline int64_t tn_size_field_get(tn_size_field field) {
    return field.bytes == sizeof(int32_t) ? *(int32_t*)field.address : *(int64_t*)field.address;
}

static inline bool tn_size_field_holds(tn_size_field field, int64_t value) {
    return field.bytes == sizeof(int64_t) || value == (int32_t)value;
}

static inline void tn_size_field_set(tn_size_field field, int64_t value) {
    if (field.bytes == sizeof(int32_t)) {
        *(int32_t*)field.address = (int32_t)value;
    } else {
        *(int64_t*)field.address = value;
    }
}

#endif
