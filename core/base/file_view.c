#include "base/file_view.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/heap.h"
#include "base/regular_file.h"

enum {
    PAGE = 4096,
    /// Pages are read this many at a time, so that they are still in the cache for their checksums.
    BATCH = 16,
    /// A file this small is kept whole: one read is faster than many.
    SMALL_FILE = 128 << 10,
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t pages_in(size_t bytes) {
    return (bytes + PAGE - 1) / PAGE;
}

static size_t reserved_bytes(const tn_file_view* view) {
    return view->size + TN_OVER_READ;
}

static size_t offset_of(const tn_file_view* view, const void* data) {
    return (size_t)((const uint8_t*)data - view->data);
}

static bool has_page(const tn_file_view* view, size_t page) {
    return atomic_load_explicit(&view->is_kept[page], memory_order_acquire);
}

/// How many pages from `first` on, and before `end`, are missing in a row; at most a batch.
static size_t missing_run(const tn_file_view* view, size_t first, size_t end) {
    size_t count = 0;
    while (count < BATCH && first + count < end && !has_page(view, first + count)) count++;
    return count;
}

static uint64_t checksum(const tn_file_view* view, size_t page, const uint8_t* bytes) {
    return tn_hash_bytes(0, bytes, smaller(PAGE, view->size - page * PAGE));
}

static tn_status changed(const tn_file_view* view, tn_message* why) {
    if (!view->is_sealed) {
        return tn_fail(why, TN_IO_ERROR, "%s changed while it was being loaded. Load it again",
                       view->path);
    }
    return tn_fail(why, TN_IO_ERROR,
                   "%s has changed since the model was loaded, and a part of it is needed now. "
                   "Load the model again",
                   view->path);
}

static tn_status read_exactly(const tn_file_view* view, int descriptor, size_t offset, size_t size,
                              uint8_t* out, tn_message* why) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = pread(descriptor, out + done, size - done, (off_t)(offset + done));
        if (count == 0) return changed(view, why);
        if (count < 0 && errno != EINTR) return tn_cannot_read(view->path, why);
        if (count > 0) done += (size_t)count;
    }
    return TN_OK;
}

/// The file's last page may be short.
static tn_status read_pages(const tn_file_view* view, size_t first, size_t count, uint8_t* out,
                            tn_message* why) {
    int descriptor = view->descriptor;
    struct stat identity;
    if (descriptor < 0 && tn_open_regular_file(view->path, &descriptor, &identity, why) != TN_OK) {
        return TN_IO_ERROR;
    }
    const size_t size = smaller(count * PAGE, view->size - first * PAGE);
    const tn_status status = read_exactly(view, descriptor, first * PAGE, size, out, why);
    if (descriptor != view->descriptor) close(descriptor);
    for (size_t i = 0; status == TN_OK && view->is_sealed && i < count; i++) {
        if (checksum(view, first + i, out + i * PAGE) != view->checksums[first + i]) {
            return changed(view, why);
        }
    }
    return status;
}

tn_status tn_file_view_keep(tn_file_view* view, const void* data, size_t size, tn_message* why) {
    const size_t end = pages_in(offset_of(view, data) + size);
    for (size_t page = offset_of(view, data) / PAGE; page < end; page++) {
        const size_t count = missing_run(view, page, end);
        if (count == 0) continue;
        if (!tn_budget_take(view->budget, count * PAGE)) return tn_no_memory(why);
        tn_prefault(view->data + page * PAGE, count * PAGE);
        const tn_status status = read_pages(view, page, count, view->data + page * PAGE, why);
        if (status != TN_OK) {
            tn_budget_give_back(view->budget, count * PAGE);
            return status;
        }
        view->kept_bytes += count * PAGE;
        for (size_t i = 0; i < count; i++) {
            atomic_store_explicit(&view->is_kept[page + i], true, memory_order_release);
        }
    }
    return TN_OK;
}

void tn_file_view_drop(tn_file_view* view) {
    if (view->size <= SMALL_FILE) return;
    const size_t system_page = (size_t)sysconf(_SC_PAGESIZE);
    madvise(view->data + system_page, view->size - system_page, MADV_DONTNEED);
    for (size_t page = 1; page < pages_in(view->size); page++) view->is_kept[page] = false;
    tn_budget_give_back(view->budget, view->kept_bytes - PAGE);
    view->kept_bytes = PAGE;
}

bool tn_file_view_is_kept(const tn_file_view* view, const void* data, size_t size) {
    const size_t end = pages_in(offset_of(view, data) + size);
    for (size_t page = offset_of(view, data) / PAGE; page < end; page++) {
        if (!has_page(view, page)) return false;
    }
    return true;
}

tn_status tn_file_view_read(const tn_file_view* view, const void* data, size_t size, void* out,
                            tn_message* why) {
    const size_t end = offset_of(view, data) + size;
    uint8_t* to = out;
    for (size_t at = offset_of(view, data), piece = 0; at < end; at += piece, to += piece) {
        const size_t page = at / PAGE;
        const size_t whole = at % PAGE ? 0 : missing_run(view, page, end / PAGE);
        piece = whole ? whole * PAGE : smaller(PAGE - at % PAGE, end - at);
        if (whole) {
            TN_TRY(read_pages(view, page, whole, to, why));
        } else if (has_page(view, page)) {
            memcpy(to, view->data + at, piece);
        } else {
            uint8_t edge[PAGE];
            TN_TRY(read_pages(view, page, 1, edge, why));
            memcpy(to, edge + at % PAGE, piece);
        }
    }
    return TN_OK;
}

static void close_descriptor(tn_file_view* view) {
    if (view->descriptor >= 0) close(view->descriptor);
    view->descriptor = -1;
}

/// A descriptor keeps a file's contents when it is renamed, replaced or deleted. But a model may
/// have a file for each of thousands of tensors, and the application needs descriptors too.
static bool can_spare(int descriptor) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor < limit.rlim_cur / 2;
}

static tn_status reserve(tn_file_view* view, tn_message* why) {
    const size_t pages = pages_in(view->size);
    view->is_kept = tn_heap_zeroed(view->heap, pages * sizeof *view->is_kept);
    view->checksums = tn_heap_allocate(view->heap, pages * sizeof *view->checksums);
    if (!view->is_kept || !view->checksums) return tn_no_memory(why);
    void* data = mmap(NULL, reserved_bytes(view), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED) return tn_cannot_read(view->path, why);
    view->data = data;
    // A huge page for each scattered small one would make the whole file resident.
    madvise(data, reserved_bytes(view), MADV_NOHUGEPAGE);
    return TN_OK;
}

tn_status tn_file_view_open(tn_file_view* view, const char* path, tn_allocator* heap,
                            tn_budget* budget, tn_message* why) {
    *view = (tn_file_view){.descriptor = -1, .heap = heap, .budget = budget};
    TN_TRY(tn_open_regular_file(path, &view->descriptor, &view->identity, why));
    // A file without a name, such as a memfd behind /proc/self/fd, has no real path.
    char* absolute = realpath(path, NULL);
    view->path = tn_heap_text(heap, absolute ? absolute : path);
    free(absolute);
    if (!view->path) return tn_no_memory(why);
    view->size = (size_t)view->identity.st_size;
    if (view->size) {
        TN_TRY(reserve(view, why));
        TN_TRY(tn_file_view_keep(view, view->data, view->size <= SMALL_FILE ? view->size : 1, why));
    }
    if (!can_spare(view->descriptor)) close_descriptor(view);
    return TN_OK;
}

void tn_file_view_close(tn_file_view* view) {
    close_descriptor(view);
    if (view->data) munmap(view->data, reserved_bytes(view));
    tn_budget_give_back(view->budget, view->kept_bytes);
    tn_heap_release(view->heap, view->checksums);
    tn_heap_release(view->heap, (void*)view->is_kept);
    tn_heap_release(view->heap, view->path);
}

static tn_status take_checksums(tn_file_view* view, uint8_t* batch, tn_message* why) {
    const size_t pages = pages_in(view->size);
    for (size_t page = 0; page < pages;) {
        const size_t count = missing_run(view, page, pages);
        if (count == 0) {
            view->checksums[page] = checksum(view, page, view->data + page * PAGE);
            page++;
            continue;
        }
        TN_TRY(read_pages(view, page, count, batch, why));
        for (size_t i = 0; i < count; i++, page++) {
            view->checksums[page] = checksum(view, page, batch + i * PAGE);
        }
    }
    return TN_OK;
}

static bool is_unchanged(const tn_file_view* view) {
    struct stat now;
    const int failed =
        view->descriptor < 0 ? stat(view->path, &now) : fstat(view->descriptor, &now);
    return !failed && tn_is_same_file(&now, &view->identity);
}

tn_status tn_file_view_seal(tn_file_view* view, uint64_t* fingerprint, tn_message* why) {
    const bool is_whole = view->kept_bytes >= view->size;
    uint8_t* batch = tn_heap_resident(view->heap, is_whole ? 0 : (size_t)BATCH * PAGE);
    if (!batch) return tn_no_memory(why);
    const tn_status status = take_checksums(view, batch, why);
    tn_heap_release(view->heap, batch);
    TN_TRY(status);
    if (!is_unchanged(view)) return changed(view, why);
    if (is_whole) close_descriptor(view);
    view->is_sealed = true;
    *fingerprint = tn_hash_bytes(*fingerprint, view->checksums,
                                 pages_in(view->size) * sizeof *view->checksums);
    return TN_OK;
}
