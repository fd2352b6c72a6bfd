#include <tenon/plugin.h>

#include "model.h"
#include "wire.h"

static const void* extension(const char* id) {
    static const tn_reader_extension reader = {sizeof reader, onnx_recognises, onnx_open};
    return strcmp(id, TN_EXTENSION_READER) == 0 ? &reader : NULL;
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .id = "onnx",
        .description = "Reads ONNX models",
        .extension = extension,
    };
    return &plugin;
}
