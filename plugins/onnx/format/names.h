/// Names: a hash table of them in an arena, and lists of them in a string.
#ifndef TENON_ONNX_NAMES_H
#define TENON_ONNX_NAMES_H

#include "memory.h"

/// Zeroed, it is empty.
typedef struct onnx_names {
    struct onnx_entry* entries;
    size_t capacity;  ///< 0 or a power of two.
    size_t count;
} onnx_names;

/// Adds or replaces `name`, which is borrowed. False if memory ran out.
bool onnx_names_set(onnx_names* names, reader_arena* arena, const char* name, void* value);
/// NULL if `name` is not there.
void* onnx_names_find(const onnx_names* names, const char* name);

/// A copy of `text` in `arena`; NULL on failure.
const char* onnx_keep(reader_arena* arena, const char* text);

/// The position of the `length` bytes at `word` among `words`, which have spaces between; or -1.
int32_t onnx_word_position(const char* words, const char* word, size_t length);

/// A string field of a message, which is NULL when the file leaves it out.
static inline const char* onnx_text(const char* field) {
    return field ? field : "";
}

#endif
