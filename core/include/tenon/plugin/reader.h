/// Extension: a model file format.
#ifndef TENON_PLUGIN_READER_H
#define TENON_PLUGIN_READER_H

#include <tenon/builder.h>
#include <tenon/plugin/host.h>

#define TN_EXTENSION_READER "tenon.reader"

/// A model's files, for a reader with `reads_on_demand`. Each byte of a file has an address, but is
/// there only once it is fetched. Hand a weight's address to the builder's `constant` without
/// fetching it: the core reads it when a backend needs it, and keeps no copy of one that is packed.
/// It lives as long as the source. Thread: only during `open` and `emit`, on their thread.
typedef struct tn_model_files tn_model_files;
struct tn_model_files {
    uint32_t struct_size;
    /// Makes these bytes readable until the source is destroyed. It is cheap for those that already
    /// are, and does nothing for memory outside the files. Fails with `TN_IO_ERROR` if the file has
    /// changed there since the model was loaded.
    tn_status (*fetch)(tn_model_files* files, const void* data, size_t size, tn_message* why);
    /// Adds a further file of the model, and gives the address of its first byte. Only during
    /// `open`. Fails as `tn_model_load` does for a file that cannot be read.
    tn_status (*open)(tn_model_files* files, const char* path, const void** out_data,
                      size_t* out_size, tn_message* why);
};

/// A model's bytes. They stay unchanged until the source is destroyed, whatever happens to the
/// file.
typedef struct tn_model_file {
    uint32_t struct_size;
    const void* data;
    size_t size;
    const char* path;       ///< NULL for a model in memory. Borrowed for the call.
    const char* signature;  ///< The entry point that the user chose, or NULL. Borrowed likewise.
    tn_model_files* files;  ///< Since ABI 1.1.
    /// Since ABI 1.1. The reader may list what it lacks in `tn_source.unsupported`, and not fail.
    bool is_inspected;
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
    /// Since ABI 1.1. True: the reader fetches what it reads past the first 4,096 bytes. False: the
    /// whole file is read into memory for it.
    bool reads_on_demand;
} tn_reader_extension;

#endif
