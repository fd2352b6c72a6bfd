#include "external_data.h"

#include <stdlib.h>
#include <string.h>

#include "data_path.h"

typedef struct data_file {
    const void* data;
    size_t size;
} data_file;

static const char* entry_of(const Onnx__TensorProto* tensor, const char* key) {
    for (size_t index = 0; index < tensor->n_external_data; index++) {
        const Onnx__StringStringEntryProto* entry = tensor->external_data[index];
        if (strcmp(onnx_text(entry->key), key) == 0) return onnx_text(entry->value);
    }
    return NULL;
}

/// Leaves `*value` as it is if the key is absent.
static bool read_number(const Onnx__TensorProto* tensor, const char* key, uint64_t* value) {
    const char* text = entry_of(tensor, key);
    if (!text) return true;
    char* end = NULL;
    *value = strtoull(text, &end, 10);
    return end != text && *end == '\0';
}

static tn_status open_data_file(const tn_model_file* model, const char* location, data_file* file,
                                tn_message* why) {
    if (!model->path) {
        return tn_decline(why,
                          "a model in memory cannot use the external data \"%s\"; load it "
                          "from its file",
                          location);
    }
    char path[PATH_MAX];
    TN_TRY(onnx_resolve_data_path(model->path, location, path, why));
    return model->files->open(model->files, path, &file->data, &file->size, why);
}

tn_status onnx_locate_external(onnx_external_files* files, reader_arena* arena,
                               const Onnx__TensorProto* tensor, size_t size,
                               const uint8_t** out_data, tn_message* why) {
    const char* name = onnx_text(tensor->name);
    const char* location = entry_of(tensor, "location");
    uint64_t offset = 0;
    uint64_t length = size;
    if (!location || !read_number(tensor, "offset", &offset) ||
        !read_number(tensor, "length", &length) || length != size) {
        return tn_fail(why, TN_INVALID,
                       "tensor \"%s\" needs a location, an offset and a length of %zu for its "
                       "external data",
                       name, size);
    }
    data_file* file = onnx_names_find(&files->by_location, location);
    if (!file) {
        file = reader_allocate(arena, 1, sizeof *file);
        if (!file || !onnx_names_set(&files->by_location, arena, location, file)) {
            return onnx_no_memory(why);
        }
        TN_TRY(open_data_file(files->model, location, file, why));
    }
    if (offset > file->size || size > file->size - offset) {
        return tn_fail(why, TN_INVALID,
                       "the external data \"%s\" is truncated: tensor \"%s\" lies past its %zu "
                       "bytes",
                       location, name, file->size);
    }
    *out_data = size ? (const uint8_t*)file->data + offset : NULL;
    return TN_OK;
}
