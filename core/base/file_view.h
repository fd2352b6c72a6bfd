/// A file's contents as they were when it was opened, read on demand.
///
/// A mapping would show what is written to the file later, and raise SIGBUS where it is cut short.
/// So a view only reserves an address for each byte. Pages are read there when they are asked for,
/// or are read to other memory and not kept. Once the view is sealed, each page that is read is
/// checked against its checksum.
#ifndef TENON_CORE_FILE_VIEW_H
#define TENON_CORE_FILE_VIEW_H

#include <sys/stat.h>

#include "base/budget.h"

typedef struct tn_file_view {
    char* path;     ///< Absolute.
    uint8_t* data;  ///< NULL for an empty file. At least `TN_OVER_READ` zeros follow the last byte.
    size_t size;
    int descriptor;  ///< -1: the file is opened again for each read.
    struct stat identity;
    _Atomic bool* is_kept;  ///< For each page, whether it is in `data`.
    size_t kept_bytes;
    uint64_t* checksums;  ///< For each page.
    bool is_sealed;
    tn_allocator* heap;
    tn_budget* budget;  ///< Which the kept pages count against.
} tn_file_view;

/// Close the view after a failure too.
tn_status tn_file_view_open(tn_file_view* view, const char* path, tn_allocator* heap,
                            tn_budget* budget, tn_message* why);
void tn_file_view_close(tn_file_view* view);

/// Takes the checksums, and mixes them into `*fingerprint`. Fails if the file has changed since it
/// was opened.
tn_status tn_file_view_seal(tn_file_view* view, uint64_t* fingerprint, tn_message* why);

/// Whether all of these addresses are the view's. The functions below take only such ranges.
static inline bool tn_file_view_holds(const tn_file_view* view, const void* data, size_t size) {
    const uintptr_t offset = (uintptr_t)data - (uintptr_t)view->data;
    return offset < view->size && size <= view->size - offset;
}

/// Makes these bytes readable where they are. Thread: one at a time.
tn_status tn_file_view_keep(tn_file_view* view, const void* data, size_t size, tn_message* why);
/// Drops all but the first page, before the view is sealed.
void tn_file_view_drop(tn_file_view* view);

/// Whether these bytes are readable where they are. Thread: any.
bool tn_file_view_is_kept(const tn_file_view* view, const void* data, size_t size);
/// Copies these bytes to `out`, without keeping them. Thread: any.
tn_status tn_file_view_read(const tn_file_view* view, const void* data, size_t size, void* out,
                            tn_message* why);

#endif
