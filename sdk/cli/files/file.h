/// Reading whole files, with errors that name them.
#ifndef TENON_CLI_FILES_FILE_H
#define TENON_CLI_FILES_FILE_H

#include <tenon/status.h>

typedef struct file_contents {
    const char* path;  ///< Borrowed.
    uint8_t* data;     ///< Followed by a NUL. The caller frees it.
    size_t size;
} file_contents;

/// Reads a file or a pipe to its end. It fails for a file that is claimed as an output. On failure
/// `out_file->data` is NULL.
tn_status file_read(const char* path, file_contents* out_file, tn_message* why);
/// The same with the lower limit on size that suits text.
tn_status file_read_small(const char* path, file_contents* out_file, tn_message* why);

/// The contents past a UTF-8 byte-order mark. Fails for UTF-16 and for what is not text.
tn_status file_text(const file_contents* file, char** out_text, tn_message* why);

#endif
