#include "files/orientation.h"

#ifdef TENON_PICTURES

#include <libexif/exif-data.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "files/bytes.h"

#define EXIF_HEADER "Exif\0\0"

enum { HEADER_SIZE = sizeof EXIF_HEADER - 1, JPEG_APP1 = 0xE1, JPEG_START_OF_SCAN = 0xDA };

typedef struct byte_span {
    uint64_t offset;
    uint64_t size;
} byte_span;

/// libexif's own search gives up at a comment or a table that comes first.
static byte_span find_in_jpeg(const file_contents* file) {
    for (uint64_t at = 2; FILE_HAS(file, at, "\xFF");) {
        const uint64_t marker = file_number(file, at + 1, 1, true);
        const uint64_t size = file_number(file, at + 2, 2, true);
        if (marker == JPEG_START_OF_SCAN || size < 2) break;
        if (marker == JPEG_APP1 && FILE_HAS(file, at + 4, EXIF_HEADER)) {
            return (byte_span){at + 4, size - 2};
        }
        at += marker == 0xFF ? 1 : 2 + size;
    }
    return (byte_span){0};
}

static byte_span find_in_png(const file_contents* file) {
    for (uint64_t at = 8; at < file->size;) {
        const uint64_t size = file_number(file, at, 4, true);
        if (FILE_HAS(file, at + 4, "eXIf")) return (byte_span){at + 8, size};
        at += 12 + size;
    }
    return (byte_span){0};
}

static byte_span find_in_webp(const file_contents* file) {
    for (uint64_t at = 12; at < file->size;) {
        const uint64_t size = file_number(file, at + 4, 4, false);
        if (FILE_HAS(file, at, "EXIF")) return (byte_span){at + 8, size};
        at += 8 + size + size % 2;
    }
    return (byte_span){0};
}

int picture_orientation(const file_contents* file) {
    byte_span exif = {0};
    if (FILE_HAS(file, 0, "\xFF\xD8")) exif = find_in_jpeg(file);
    if (FILE_HAS(file, 0, "\x89PNG")) exif = find_in_png(file);
    if (FILE_HAS(file, 0, "RIFF")) exif = find_in_webp(file);
    if (exif.size < HEADER_SIZE || !file_holds(file, exif.offset, exif.size)) return 1;

    // libexif needs the header, which PNG and WebP files mostly leave out.
    const size_t added = FILE_HAS(file, exif.offset, EXIF_HEADER) ? 0 : HEADER_SIZE;
    uint8_t* block = memcpy(allocate(added + exif.size, 1), EXIF_HEADER, added);
    memcpy(block + added, file->data + exif.offset, exif.size);
    ExifData* data = exif_data_new_from_data(block, (unsigned)(added + exif.size));
    free(block);
    if (!data) return 1;
    const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    const bool is_sound = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2;
    const int value = is_sound ? exif_get_short(entry->data, exif_data_get_byte_order(data)) : 1;
    exif_data_unref(data);
    return value >= 1 && value <= 8 ? value : 1;
}

#endif
