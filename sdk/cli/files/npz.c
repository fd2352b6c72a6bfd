#include "files/npz.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "files/npy.h"

const npz_entry* npz_find(const npz_archive* archive, const char* name) {
    for (size_t i = 0; i < archive->count; i++) {
        if (strcmp(archive->entries[i].name, name) == 0) return &archive->entries[i];
    }
    return NULL;
}

#ifdef TENON_ARCHIVES

#include <tenon/limits.h>
#include <unzip.h>

enum {
    MAX_DEFLATE_RATIO = 1032,
    MAX_READ = 1 << 30,  // minizip counts a read in an int.
};

static void* open_memory(void* user, const void* opened, int mode) {
    (void)user, (void)mode;
    const file_contents* file = opened;
    return fmemopen(file->data, file->size, "rb");
}

static tn_status damaged(const char* label, tn_message* why) {
    return tn_fail(why, TN_INVALID, "%s is truncated or damaged, or is no .npz archive.", label);
}

static bool ends_with(const char* text, const char* end) {
    const size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

/// Adds the current file if it is an array. Another may tell what the archive really is.
static bool list_file(npz_archive* archive, const char** kind) {
    static char name[UINT16_MAX + 1];
    unz_file_info64 info;
    unz64_file_pos at;
    if (unzGetCurrentFileInfo64(archive->zip, &info, name, sizeof name, NULL, 0, NULL, 0) ||
        unzGetFilePos64(archive->zip, &at)) {
        return false;
    }
    if (ends_with(name, "data.pkl")) *kind = "a PyTorch file";
    if (ends_with(name, "xl/workbook.xml")) *kind = "an Excel workbook";
    if (!ends_with(name, ".npy") || strstr(name, "__MACOSX/")) return true;
    archive->entries = reallocate(archive->entries, archive->count + 1, sizeof(npz_entry));
    archive->entries[archive->count++] =
        (npz_entry){format_text("%.*s", (int)(strlen(name) - strlen(".npy")), name),
                    at.pos_in_zip_directory, at.num_of_file, info.uncompressed_size};
    return true;
}

tn_status npz_open(const file_contents* file, npz_archive* out_archive, tn_message* why) {
    zlib_filefunc64_def streams;
    fill_fopen64_filefunc(&streams);
    streams.zopen64_file = open_memory;
    *out_archive = (npz_archive){file, unzOpen2_64(file, &streams)};
    unz_global_info64 info;
    if (unzGetGlobalInfo64(out_archive->zip, &info) != UNZ_OK) return damaged(file->path, why);
    const char* kind = "a ZIP archive without arrays";
    for (uint64_t i = 0; i < info.number_entry; i++) {
        const bool found = i == 0 || unzGoToNextFile(out_archive->zip) == UNZ_OK;
        if (!found || !list_file(out_archive, &kind)) return damaged(file->path, why);
    }
    if (out_archive->count) return TN_OK;
    return tn_decline(why, "cannot read %s: it is %s. Save the arrays with numpy.savez.",
                      file->path, kind);
}

static bool unpack(unzFile zip, const npz_entry* entry, uint8_t* out_bytes) {
    const unz64_file_pos at = {entry->position, entry->number};
    if (unzGoToFilePos64(zip, &at) != UNZ_OK || unzOpenCurrentFile(zip) != UNZ_OK) return false;
    size_t done = 0;
    for (int count = 1; done < entry->size && count > 0;) {
        const size_t left = entry->size - done;
        count = unzReadCurrentFile(zip, out_bytes + done, left < MAX_READ ? left : MAX_READ);
        if (count > 0) done += (size_t)count;
    }
    // Closing checks the CRC.
    return unzCloseCurrentFile(zip) == UNZ_OK && done == entry->size;
}

tn_status npz_read(const npz_archive* archive, const npz_entry* entry, const char* label,
                   stored_array* out_array, tn_message* why) {
    *out_array = (stored_array){0};
    if (entry->size / MAX_DEFLATE_RATIO > archive->file->size) return damaged(label, why);
    if (entry->size > TN_MAX_TENSOR_BYTES) {
        return tn_decline(why, "%s is over the limit of %d GiB.", label,
                          (int)(TN_MAX_TENSOR_BYTES >> 30));
    }
    const file_contents file = {label, allocate(entry->size + 1, 1), entry->size};
    const tn_status status = unpack(archive->zip, entry, file.data)
                                 ? npy_parse(&file, out_array, why)
                                 : damaged(label, why);
    free(file.data);
    return status;
}

void npz_close(npz_archive* archive) {
    if (archive->zip) unzClose(archive->zip);
    for (size_t i = 0; i < archive->count; i++) free(archive->entries[i].name);
    free(archive->entries);
}

#else

static tn_status left_out(const char* path, tn_message* why) {
    return tn_decline(why, "%s: this build reads no .npz archives; they need libminizip-dev.",
                      path);
}

tn_status npz_open(const file_contents* file, npz_archive* out_archive, tn_message* why) {
    *out_archive = (npz_archive){file};
    return left_out(file->path, why);
}

tn_status npz_read(const npz_archive* archive, const npz_entry* entry, const char* label,
                   stored_array* out_array, tn_message* why) {
    (void)archive, (void)entry;
    *out_array = (stored_array){0};
    return left_out(label, why);
}

void npz_close(npz_archive* archive) {
    (void)archive;
}

#endif
