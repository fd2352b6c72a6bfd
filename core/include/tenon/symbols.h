/// The names that a model gives to its symbolic sizes, such as "batch". They are for people and
/// front ends: a run never refuses two axes of one name for having two sizes. Since ABI 1.1.
#ifndef TENON_SYMBOLS_H
#define TENON_SYMBOLS_H

#include <tenon/tensor.h>

/// The names of one input's or output's axes.
typedef struct tn_symbols {
    uint32_t struct_size;
    const char* names[TN_MAX_RANK];  ///< UTF-8. NULL for an axis that is fixed or has no name.
} tn_symbols;

/// Entry `index` of a model's `input_symbols` or `output_symbols`. Never NULL, though the list and
/// its entries may be.
static inline const tn_symbols* tn_symbols_at(const tn_symbols* const* list, uint32_t index) {
    static const tn_symbols none = {sizeof none, {NULL}};
    return list && list[index] ? list[index] : &none;
}

/// As `tn_tensor_describe`, followed by the names of the sizes that are still symbolic, if any has
/// one: "?x?x384 f32 (batch, length)". Returns the text of `out`.
static inline const char* tn_symbols_describe(const tn_symbols* symbols, const tn_tensor* tensor,
                                              tn_message* out) {
    tn_tensor_text shape;
    snprintf(out->text, sizeof out->text, "%s", tn_tensor_describe(tensor, &shape));
    const size_t plain_length = strlen(out->text);
    const char* separator = " (";
    bool has_name = false;
    for (uint32_t axis = 0; axis < tensor->rank && axis < TN_MAX_RANK; axis++) {
        if (tensor->dims[axis] >= 0) continue;
        const char* name = symbols->names[axis];
        tn_message_append(out, "%s%s", separator, name ? name : "?");
        separator = ", ";
        if (name) has_name = true;
    }
    tn_message_append(out, ")");
    if (!has_name) out->text[plain_length] = '\0';
    return out->text;
}

#endif
