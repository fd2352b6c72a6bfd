/// Opaque bytes in a directory, by key. An entry is a file named after its key in hexadecimal. It
/// holds "TNSTORE" and the version byte 1, the SHA-256 of the key and the payload, then the
/// payload.
#ifndef TENON_CORE_STORE_H
#define TENON_CORE_STORE_H

#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "store/sha256.h"

enum { TN_STORE_HEADER_BYTES = 8 + sizeof(tn_digest) };

/// Appends the entry's payload to `payload`. A missing or damaged entry is `TN_NOT_FOUND`.
tn_status tn_store_get(const char* directory, const tn_digest* key, tn_writer* payload,
                       tn_message* why);

/// Creates the directory if need be. Readers see the old entry or the whole new one, whatever
/// happens to the process or the disk. The draft that a killed writer leaves goes at the next call.
tn_status tn_store_put(const char* directory, const tn_digest* key, const void* data, size_t size,
                       tn_message* why);

// The parts of those two, from which the user's cache is made too.

/// Whether the file is this user's, and no other can write to it.
static inline bool tn_is_only_ours(const struct stat* file) {
    return file->st_uid == geteuid() && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

/// `path` has room for PATH_MAX bytes. False if they are too few.
bool tn_store_path(char* path, const char* directory, const tn_digest* key, const char* suffix);
/// Creates the folders above `path`. Failures show when the file is created.
void tn_make_parents(char* path, mode_t mode);
/// A private entry counts only if it `tn_is_only_ours`.
tn_status tn_store_read(const char* path, bool is_private, const tn_digest* key, tn_writer* payload,
                        tn_message* why);
/// `path` is in `directory`. A private entry is for this user alone. It is not flushed, so a power
/// cut may leave it damaged.
tn_status tn_store_write(const char* directory, const char* path, bool is_private,
                         const tn_digest* key, const void* data, size_t size, tn_message* why);

#endif
