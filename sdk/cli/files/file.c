#include "files/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <tenon/limits.h>

#include "base/allocation.h"
#include "base/report.h"
#include "files/claims.h"

/// The plan of the largest graph takes about half of this.
enum { MAX_TEXT_BYTES = 256 << 20 };

static tn_status system_error(const char* action, const char* path, tn_message* why) {
    return tn_fail(why, TN_IO_ERROR, "cannot %s %s: %s.", action, path, strerror(errno));
}

static tn_status too_large(const char* path, size_t limit, tn_message* why) {
    char text[32];
    return tn_decline(why, "%s is over the limit of %s.", path, describe_bytes(limit, text));
}

/// A pipe has no size, and may have no end.
static tn_status read_stream(FILE* stream, size_t limit, file_contents* file, tn_message* why) {
    struct stat facts;
    if (fstat(fileno(stream), &facts) != 0) return system_error("read", file->path, why);
    if ((size_t)facts.st_size > limit) return too_large(file->path, limit, why);
    for (size_t capacity = (size_t)facts.st_size + BUFSIZ;; capacity *= 2) {
        if (capacity > limit) capacity = limit + 1;
        file->data = reallocate(file->data, capacity, 1);
        file->size += fread(file->data + file->size, 1, capacity - file->size, stream);
        if (file->size > limit) return too_large(file->path, limit, why);
        if (file->size < capacity) break;
    }
    file->data[file->size] = 0;
    return ferror(stream) ? system_error("read", file->path, why) : TN_OK;
}

static tn_status read_at_most(const char* path, size_t limit, file_contents* out_file,
                              tn_message* why) {
    *out_file = (file_contents){.path = path};
    TN_TRY(claim_input(path, why));
    FILE* stream = fopen(path, "rbe");
    if (!stream) return system_error("read", path, why);
    const tn_status status = read_stream(stream, limit, out_file, why);
    fclose(stream);
    if (status == TN_OK) return TN_OK;
    free(out_file->data);
    *out_file = (file_contents){.path = path};
    return status;
}

tn_status file_read(const char* path, file_contents* out_file, tn_message* why) {
    return read_at_most(path, TN_MAX_TENSOR_BYTES, out_file, why);
}

tn_status file_read_small(const char* path, file_contents* out_file, tn_message* why) {
    return read_at_most(path, MAX_TEXT_BYTES, out_file, why);
}

tn_status file_text(const file_contents* file, char** out_text, tn_message* why) {
    char* text = (char*)file->data;
    *out_text = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    if (strlen(text) == file->size) return TN_OK;
    return tn_fail(why, TN_INVALID, "%s is UTF-16, or is not text. Save it as UTF-8.", file->path);
}
