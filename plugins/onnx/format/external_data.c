#include "external_data.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <tenon/limits.h>
#include <unistd.h>

struct onnx_mapping {
    struct onnx_mapping* previous;
    uint8_t* data;
    size_t size;
};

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

static tn_status cannot_read(const char* location, tn_message* why) {
    char buffer[128];
    return tn_fail(why, errno == ENOENT ? TN_NOT_FOUND : TN_IO_ERROR,
                   "cannot read the external data \"%s\" beside the model: %s", location,
                   strerror_r(errno, buffer, sizeof buffer));
}

/// Resolves every link and "..", and then checks where the path has led.
static tn_status resolve(const char* model_path, const char* location, char out_path[PATH_MAX],
                         tn_message* why) {
    char path[2 * PATH_MAX];
    char folder[PATH_MAX];
    snprintf(path, sizeof path, "%s", model_path);
    if (!realpath(dirname(path), folder)) return cannot_read(location, why);
    if (location[0] != '/') {
        if (strlen(location) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return cannot_read(location, why);
        }
        snprintf(path, sizeof path, "%s/%s", folder, location);
        if (!realpath(path, out_path)) return cannot_read(location, why);
        const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
        if (strncmp(out_path, folder, length) == 0 && out_path[length] == '/') return TN_OK;
    }
    return tn_fail(why, TN_INVALID,
                   "the external data \"%s\" is not below the model's folder, %s. Copy it there, "
                   "and name it by a relative path",
                   location, folder);
}

static tn_status map_descriptor(int descriptor, const char* location, struct onnx_mapping* mapping,
                                tn_message* why) {
    struct stat about;
    if (fstat(descriptor, &about) != 0) return cannot_read(location, why);
    if (!S_ISREG(about.st_mode)) {
        return tn_fail(why, TN_INVALID, "the external data \"%s\" is not a regular file", location);
    }
    if (about.st_size == 0) return TN_OK;
    TN_TRY(tn_check_file_size(location, (uint64_t)about.st_size, why));
    void* data = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) return cannot_read(location, why);
    mapping->data = data;
    mapping->size = (size_t)about.st_size;
    return TN_OK;
}

static tn_status map_file(const char* model_path, const char* location,
                          struct onnx_mapping* mapping, tn_message* why) {
    if (!model_path) {
        return tn_decline(why,
                          "a model in memory cannot use the external data \"%s\"; load it "
                          "from its file",
                          location);
    }
    char path[PATH_MAX];
    TN_TRY(resolve(model_path, location, path, why));
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0) return cannot_read(location, why);
    const tn_status status = map_descriptor(descriptor, location, mapping, why);
    close(descriptor);
    return status;
}

tn_status onnx_map_external(onnx_external_files* files, onnx_arena* arena,
                            const Onnx__TensorProto* tensor, size_t size, const uint8_t** out_data,
                            tn_message* why) {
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
    struct onnx_mapping* mapping = onnx_names_find(&files->by_location, location);
    if (!mapping) {
        mapping = onnx_allocate(arena, 1, sizeof *mapping);
        if (!mapping || !onnx_names_set(&files->by_location, arena, location, mapping)) {
            return onnx_no_memory(why);
        }
        mapping->previous = files->mappings;
        files->mappings = mapping;
        TN_TRY(map_file(files->model_path, location, mapping, why));
    }
    if (offset > mapping->size || size > mapping->size - offset) {
        return tn_fail(why, TN_INVALID,
                       "the external data \"%s\" is truncated: tensor \"%s\" lies past its %zu "
                       "bytes",
                       location, name, mapping->size);
    }
    *out_data = size ? mapping->data + offset : NULL;
    return TN_OK;
}

void onnx_unmap_external(onnx_external_files* files) {
    for (struct onnx_mapping* each = files->mappings; each; each = each->previous) {
        if (each->data) munmap(each->data, each->size);
    }
    files->mappings = NULL;
}
