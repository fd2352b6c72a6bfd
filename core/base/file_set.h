/// The files of one model. Each function takes any address: one that lies in none of the files is
/// ordinary memory.
#ifndef TENON_CORE_FILE_SET_H
#define TENON_CORE_FILE_SET_H

#include <tenon/plugin/reader.h>

#include "base/file_view.h"
#include "base/region.h"

typedef struct tn_file_set {
    tn_model_files base;
    tn_region region;
    tn_budget* budget;
    tn_list views;
    tn_list paths;
    bool is_sealed;
} tn_file_set;

void tn_file_set_init(tn_file_set* files, tn_allocator* heap, tn_budget* budget);
void tn_file_set_release(tn_file_set* files);

/// Seals each file, and gives a hash of their contents; 0 without files. No more can be opened.
tn_status tn_file_set_seal(tn_file_set* files, uint64_t* out_fingerprint, tn_message* why);

/// The file that these bytes lie in, or NULL.
tn_file_view* tn_file_set_find(const tn_file_set* files, const void* data, size_t size);

/// Whether these bytes are readable where they are.
bool tn_file_set_is_readable(const tn_file_set* files, const void* data, size_t size);
/// Copies these bytes to `out`.
tn_status tn_file_set_read(const tn_file_set* files, const void* data, size_t size, void* out,
                           tn_message* why);

#endif
