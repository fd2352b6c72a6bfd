/// All that a model needs and its reader lacks, for a file that is only inspected.
#ifndef TENON_READING_UNSUPPORTED_H
#define TENON_READING_UNSUPPORTED_H

#include <tenon/plugin/reader.h>

enum { READER_MOST_UNSUPPORTED = 512 };

/// Zeroed, it is empty.
typedef struct reader_unsupported {
    const tn_unsupported* list[READER_MOST_UNSUPPORTED + 1];  ///< For `tn_source.unsupported`.
    struct reader_unsupported_entry {
        tn_unsupported base;
        char op[128];
        char reason[384];
    } entries[READER_MOST_UNSUPPORTED];
    size_t count;
} reader_unsupported;

/// Whether the reader is to list what it lacks, and not fail.
static inline bool reader_is_inspecting(const tn_model_file* file) {
    return file->struct_size > offsetof(tn_model_file, is_inspected) && file->is_inspected;
}

/// Copies both texts, unless the op has this reason or several others already. `unsupported` and
/// `op` may be NULL.
void reader_note_unsupported(reader_unsupported* unsupported, const char* op, const char* reason);
/// A plugin could define a `custom` op.
void reader_note_missing_op(reader_unsupported* unsupported, const char* op, bool custom);

/// With a list, notes a refusal there and gives `TN_OK`. Any other `status` is given back.
tn_status reader_tolerate(reader_unsupported* unsupported, const char* op, tn_status status,
                          const tn_message* why);

#endif
