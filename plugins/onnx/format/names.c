#include "names.h"

#include <common/fnv.h>
#include <string.h>

struct onnx_entry {
    const char* name;
    size_t hash;  ///< Saves reading other names, which in a large model are not in the cache.
    void* value;
};

static size_t hash_of(const char* name) {
    const uint64_t value = fnv64(name, strlen(name));
    return (size_t)(value ^ value >> 32);
}

/// The entry that holds `name`, or the empty one where it belongs.
static struct onnx_entry* probe(const onnx_names* names, const char* name, size_t hash) {
    for (size_t index = hash;; index++) {
        struct onnx_entry* entry = &names->entries[index & (names->capacity - 1)];
        if (!entry->name || (entry->hash == hash && strcmp(entry->name, name) == 0)) return entry;
    }
}

static bool grow(onnx_names* names, reader_arena* arena) {
    onnx_names grown = {.capacity = names->capacity ? 2 * names->capacity : 16,
                        .count = names->count};
    grown.entries = reader_allocate(arena, grown.capacity, sizeof *grown.entries);
    if (!grown.entries) return false;
    for (size_t index = 0; index < names->capacity; index++) {
        const struct onnx_entry* entry = &names->entries[index];
        if (entry->name) *probe(&grown, entry->name, entry->hash) = *entry;
    }
    *names = grown;
    return true;
}

bool onnx_names_set(onnx_names* names, reader_arena* arena, const char* name, void* value) {
    if (2 * names->count >= names->capacity && !grow(names, arena)) return false;
    const size_t hash = hash_of(name);
    struct onnx_entry* entry = probe(names, name, hash);
    if (!entry->name) names->count++;
    *entry = (struct onnx_entry){name, hash, value};
    return true;
}

void* onnx_names_find(const onnx_names* names, const char* name) {
    return names->capacity ? probe(names, name, hash_of(name))->value : NULL;
}

const char* onnx_keep(reader_arena* arena, const char* text) {
    const size_t size = strlen(text) + 1;
    char* copy = reader_allocate(arena, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

int32_t onnx_word_position(const char* words, const char* word, size_t length) {
    for (int32_t position = 0; *words; position++) {
        const size_t each = strcspn(words, " ");
        if (each == length && memcmp(words, word, length) == 0) return position;
        words += each + (words[each] == ' ');
    }
    return -1;
}
