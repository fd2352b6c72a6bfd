/// Extension: a model file format.
#ifndef TENON_PLUGIN_READER_H
#define TENON_PLUGIN_READER_H

#include <tenon/builder.h>
#include <tenon/plugin/host.h>

#define TN_EXTENSION_READER "tenon.reader"

/// A model's bytes. They stay mapped and unchanged until the source is destroyed.
typedef struct tn_model_file {
    uint32_t struct_size;
    const void* data;
    size_t size;
    const char* path;       ///< NULL for a model in memory. Borrowed for the call.
    const char* signature;  ///< The entry point that the user chose, or NULL. Borrowed likewise.
} tn_model_file;

/// Thread: any, several at once.
typedef struct tn_reader_extension {
    uint32_t struct_size;
    /// Whether the file starts like this format, even if it is damaged further on.
    bool (*recognises)(const tn_model_file* file);
    /// Parses the file once. It refuses here all that it can tell it will not run, naming every
    /// unknown op at once. The core destroys the source. Fails with `TN_INVALID` for a damaged
    /// file, and `TN_UNSUPPORTED` for a sound one.
    tn_status (*open)(const tn_host* host, const tn_model_file* file, tn_source** out_source,
                      tn_message* why);
} tn_reader_extension;

#endif
