#include "files/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "report.h"

static tn_status system_error(const char* action, const char* path, tn_message* why) {
    return tn_fail(why, TN_IO_ERROR, "cannot %s %s: %s.", action, path, strerror(errno));
}

tn_status file_read(const char* path, file_contents* out_file, tn_message* why) {
    *out_file = (file_contents){.path = path};
    FILE* stream = fopen(path, "rb");
    if (!stream) return system_error("read", path, why);
    uint8_t* data = NULL;
    size_t size = 0;
    size_t capacity = 0;
    while (size == capacity) {
        capacity = capacity ? capacity * 2 : BUFSIZ;
        data = reallocate(data, capacity, 1);
        size += fread(data + size, 1, capacity - size, stream);
    }
    const tn_status status = ferror(stream) ? system_error("read", path, why) : TN_OK;
    fclose(stream);
    if (status != TN_OK) {
        free(data);
        return status;
    }
    data[size] = 0;
    *out_file = (file_contents){path, data, size};
    return TN_OK;
}

tn_status file_text(const file_contents* file, char** out_text, tn_message* why) {
    char* text = (char*)file->data;
    *out_text = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    if (strlen(text) == file->size) return TN_OK;
    return tn_fail(why, TN_INVALID, "%s is UTF-16, or is not text. Save it as UTF-8.", file->path);
}

tn_status file_create(const char* path, FILE** out_stream, tn_message* why) {
    *out_stream = fopen(path, "wb");
    return *out_stream ? TN_OK : system_error("write", path, why);
}

tn_status file_finish(const char* path, FILE* stream, tn_message* why) {
    const bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? system_error("write", path, why) : TN_OK;
}

tn_status directory_create(const char* path, tn_message* why) {
    char* partial = format_text("%s", path);
    tn_status status = TN_OK;
    char* end = partial;
    do {
        end = strchrnul(end + strspn(end, "/"), '/');
        const char separator = *end;
        *end = 0;
        if (mkdir(partial, 0777) != 0 && errno != EEXIST) {
            status = system_error("create the directory", partial, why);
        }
        *end = separator;
    } while (*end && status == TN_OK);
    free(partial);
    return status;
}
