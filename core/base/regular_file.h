/// Opening a file that the core reads.
#ifndef TENON_CORE_REGULAR_FILE_H
#define TENON_CORE_REGULAR_FILE_H

#include <sys/stat.h>
#include <tenon/status.h>

/// Refuses all but a regular file within the limit on size. `*out_descriptor` is then -1.
tn_status tn_open_regular_file(const char* path, int* out_descriptor, struct stat* out_identity,
                               tn_message* why);

/// Whether they are one file, with the same contents.
bool tn_is_same_file(const struct stat* a, const struct stat* b);

/// The failure that `errno` stands for.
tn_status tn_cannot_read(const char* path, tn_message* why);

#endif
