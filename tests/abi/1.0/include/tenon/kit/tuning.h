/// Tuning files: the parameters that backends measured, in Tenon's format or in CLTuner's. The
/// manual's page on tuning defines both. Thread: a table may be read by several at once.
#ifndef TENON_KIT_TUNING_H
#define TENON_KIT_TUNING_H

#include <tenon/plugin/host.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The plugin of rows that came from a CLTuner file, which is no valid id. Their device is "", as
/// their key names it, and their parameters are `lws` and perhaps `wbsm`.
#define TN_KIT_TUNING_FOREIGN "@cltuner"

enum {
    TN_KIT_TUNING_VERSION = 1,
    TN_KIT_TUNING_MAX_BYTES = 16 << 20,  ///< Of a file: about 150,000 rows.
    TN_KIT_TUNING_MAX_PARAMETERS = 64,   ///< Of a row.
};

typedef struct tn_kit_parameter {
    const char* name;   ///< Letters, digits, '_', '-' and '.'.
    const char* value;  ///< Any text. `lws`, a local size, is "X,Y,Z" in every plugin.
} tn_kit_parameter;

/// What one plugin chose for one kernel configuration on one device. These three are any text, and
/// are compared byte for byte.
typedef struct tn_kit_tuning_row {
    const char* plugin;
    const char* device;
    const char* key;
    bool measured;  ///< False for a guess.
    uint32_t parameter_count;
    const tn_kit_parameter* parameters;
    const char* comment;  ///< The comment lines above it, each from '#' to '\n'; or NULL.
} tn_kit_tuning_row;

/// Rows in the order in which they came. Start from zero, but for `host`.
typedef struct tn_kit_tuning {
    const tn_host* host;  ///< Allocates; NULL for the C library's heap.
    size_t count;
    tn_kit_tuning_row** rows;
    size_t capacity;
    uint32_t* slots;  ///< A hash table of 2 * `capacity` row numbers, counted from 1.
    char* comment;    ///< The comment lines below the last row, or NULL.
} tn_kit_tuning;

/// Frees the rows, and leaves an empty table.
void tn_kit_tuning_release(tn_kit_tuning* table);

/// The row, which lives until it is replaced or the table is released; or NULL.
const tn_kit_tuning_row* tn_kit_tuning_find(const tn_kit_tuning* table, const char* plugin,
                                            const char* device, const char* key);

/// Copies `row` into the table. It takes the place of a row with the same plugin, device and key,
/// and that row's comment unless it has one. A failure changes nothing.
tn_status tn_kit_tuning_put(tn_kit_tuning* table, const tn_kit_tuning_row* row, tn_message* why);

/// The value of a parameter, or NULL.
const char* tn_kit_tuning_value(const tn_kit_tuning_row* row, const char* name);

/// Whether the parameter is just `count` whole numbers from `min` to `max`, with commas between.
/// If not, `out_numbers` may be partly written.
bool tn_kit_tuning_numbers(const tn_kit_tuning_row* row, const char* name, int32_t min, int32_t max,
                           size_t count, int32_t* out_numbers);

/// Adds the rows of a file in either format. Of two rows with one plugin, device and key, the one
/// that came first wins. A broken row is `TN_INVALID`, with a message that starts with `name` and
/// the line's number; the rows above it stay in the table.
tn_status tn_kit_tuning_parse(tn_kit_tuning* table, const char* name, const void* data, size_t size,
                              tn_message* why);

/// The same for the file or pipe at `path`. A missing one is `TN_NOT_FOUND`, and one that cannot be
/// read `TN_IO_ERROR`.
tn_status tn_kit_tuning_read(tn_kit_tuning* table, const char* path, tn_message* why);

typedef int32_t tn_kit_tuning_format;
enum {
    TN_KIT_TUNING_TENON = 0,
    /// Holds keys and local sizes only. Left out are rows without `lws`, keys that it cannot
    /// spell, and all but the first row with each key.
    TN_KIT_TUNING_CLTUNER = 1,
};

/// Writes the table as text. `out_rows`, which may be NULL, gets the number of rows written.
tn_status tn_kit_tuning_write(const tn_kit_tuning* table, tn_kit_tuning_format format,
                              tn_writer* writer, size_t* out_rows, tn_message* why);

/// Replaces the file at `path` with what `write` gives its writer. Writers of one file take turns,
/// in any process, so `write` may read the file first and lose nothing of another's. Whatever
/// happens to the process or the disk, the file is the old one or the whole new one. Fails with
/// `TN_IO_ERROR`, or as `write` does.
tn_status tn_kit_tuning_replace(const char* path,
                                tn_status (*write)(void* user, tn_writer* writer, tn_message* why),
                                void* user, tn_message* why);

#ifdef __cplusplus
}
#endif

#endif
