/// Class names, one a line.
#ifndef TENON_CLI_FILES_LABELS_H
#define TENON_CLI_FILES_LABELS_H

#include "files/file.h"

typedef struct label_list {
    file_contents file;
    const char** names;
    size_t count;
} label_list;

/// Takes any line ending and a byte-order mark. Blank lines count, except at the end. Call
/// `labels_release` even after a failure.
tn_status labels_read(const char* path, label_list* out_labels, tn_message* why);
void labels_release(label_list* labels);

#endif
