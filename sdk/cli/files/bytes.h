/// Reading the headers of binary files without leaving them.
#ifndef TENON_CLI_FILES_BYTES_H
#define TENON_CLI_FILES_BYTES_H

#include <string.h>

#include "files/file.h"

static inline bool file_holds(const file_contents* file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset;
}

static inline bool file_matches(const file_contents* file, uint64_t offset, const char* bytes,
                                size_t size) {
    return file_holds(file, offset, size) && memcmp(file->data + offset, bytes, size) == 0;
}

/// Whether the bytes of a string literal, NULs included, stand at `offset`.
#define FILE_HAS(file, offset, literal) file_matches(file, offset, literal, sizeof(literal) - 1)

/// The unsigned integer of `width` bytes at `offset`; 0 if the file ends before it does.
static inline uint64_t file_number(const file_contents* file, uint64_t offset, size_t width,
                                   bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < width && file_holds(file, offset, width); i++) {
        value = value << 8 | file->data[offset + (big_endian ? i : width - 1 - i)];
    }
    return value;
}

#endif
