/// What one run of `tenon tune` has found, and its way into a file that others may be writing too.
#ifndef TENON_CLI_TUNE_FINDINGS_H
#define TENON_CLI_TUNE_FINDINGS_H

#include <tenon/kit/tuning.h>

/// Start from zero.
typedef struct findings {
    const char* path;
    bool file_exists;
    tn_kit_tuning before;  ///< The file's rows at the start.
    tn_kit_tuning found;   ///< The rows that backends have added or changed since.
} findings;

/// Reads the file if it exists. Fails if it could not be written, before any time is spent.
tn_status findings_open(findings* self, const char* path, tn_message* why);

/// Takes what a backend saved. If any of it is new, it goes into the file at once.
tn_status findings_take(findings* self, const char* backend, const void* data, size_t size,
                        tn_message* why);

/// Creates the file, if there is none yet.
tn_status findings_finish(findings* self, tn_message* why);

void findings_release(findings* self);

#endif
