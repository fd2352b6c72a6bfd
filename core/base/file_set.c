#include "base/file_set.h"

#include <string.h>

#include "base/heap.h"

tn_file_view* tn_file_set_find(const tn_file_set* files, const void* data, size_t size) {
    for (uint32_t i = 0; i < files->views.count; i++) {
        if (tn_file_view_holds(files->views.items[i], data, size)) return files->views.items[i];
    }
    return NULL;
}

static tn_status fetch(tn_model_files* base, const void* data, size_t size, tn_message* why) {
    tn_file_view* view = tn_file_set_find((tn_file_set*)base, data, size);
    return view ? tn_file_view_keep(view, data, size, why) : TN_OK;
}

static tn_status open_file(tn_model_files* base, const char* path, const void** out_data,
                           size_t* out_size, tn_message* why) {
    tn_file_set* files = (tn_file_set*)base;
    if (files->is_sealed) return tn_fail(why, TN_INVALID, "%s is opened after its model", path);
    tn_file_view* view = tn_region_allocate(&files->region, sizeof *view);
    if (!view) return tn_no_memory(why);
    tn_status status = tn_file_view_open(view, path, files->region.heap, files->budget, why);
    if (status == TN_OK && !tn_list_push(&files->views, &files->region, view)) {
        status = tn_no_memory(why);
    }
    if (status != TN_OK) {
        tn_file_view_close(view);
        return status;
    }
    *out_data = view->data;
    *out_size = view->size;
    return TN_OK;
}

void tn_file_set_init(tn_file_set* files, tn_allocator* heap, tn_budget* budget) {
    *files = (tn_file_set){{sizeof files->base, fetch, open_file}, {.heap = heap}, budget};
}

void tn_file_set_release(tn_file_set* files) {
    for (uint32_t i = 0; i < files->views.count; i++) tn_file_view_close(files->views.items[i]);
    tn_region_release(&files->region);
}

tn_status tn_file_set_seal(tn_file_set* files, uint64_t* out_fingerprint, tn_message* why) {
    files->is_sealed = true;
    *out_fingerprint = 0;
    for (uint32_t i = 0; i < files->views.count; i++) {
        tn_file_view* view = files->views.items[i];
        TN_TRY(tn_file_view_seal(view, out_fingerprint, why));
        if (!tn_list_push(&files->paths, &files->region, view->path)) return tn_no_memory(why);
    }
    return TN_OK;
}

bool tn_file_set_is_readable(const tn_file_set* files, const void* data, size_t size) {
    const tn_file_view* view = tn_file_set_find(files, data, size);
    return !view || tn_file_view_is_kept(view, data, size);
}

tn_status tn_file_set_read(const tn_file_set* files, const void* data, size_t size, void* out,
                           tn_message* why) {
    const tn_file_view* view = tn_file_set_find(files, data, size);
    if (view) return tn_file_view_read(view, data, size, out, why);
    memcpy(out, data, size);
    return TN_OK;
}
