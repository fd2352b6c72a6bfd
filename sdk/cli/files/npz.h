/// NumPy's .npz archives, through minizip.
#ifndef TENON_CLI_FILES_NPZ_H
#define TENON_CLI_FILES_NPZ_H

#include "files/array.h"
#include "files/file.h"

typedef struct npz_entry {
    char* name;  ///< The array's, which is its file's without ".npy".
    uint64_t position;
    uint64_t number;
    uint64_t size;
} npz_entry;

typedef struct npz_archive {
    const file_contents* file;  ///< Borrowed.
    void* zip;
    npz_entry* entries;
    size_t count;
} npz_archive;

/// Lists the arrays, of which there is at least one. Call `npz_close` even after a failure.
tn_status npz_open(const file_contents* file, npz_archive* out_archive, tn_message* why);
void npz_close(npz_archive* archive);

/// The entry of that name, or NULL.
const npz_entry* npz_find(const npz_archive* archive, const char* name);

/// Unpacks and parses one array. Messages call it `label`.
tn_status npz_read(const npz_archive* archive, const npz_entry* entry, const char* label,
                   stored_array* out_array, tn_message* why);

#endif
