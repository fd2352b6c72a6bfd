#include "files/picture.h"

#include <stdlib.h>

/// stb allocates with malloc too.
void picture_release(decoded_picture* picture) {
    free(picture->samples);
    picture->samples = NULL;
}

#ifdef TENON_PICTURES

#include <stb_image.h>
#include <stb_image_write.h>
#include <webp/demux.h>

#include "base/allocation.h"
#include "files/bytes.h"
#include "files/orientation.h"
#include "files/writing.h"

enum { RGBA = 4 };

/// stb takes the missing end of a BMP or GIF for zeros, so reads past the end are noted here.
typedef struct picture_reader {
    const file_contents* file;
    size_t position;
    bool overrun;
} picture_reader;

static int reader_read(void* user, char* data, int size) {
    picture_reader* reader = user;
    const size_t left = reader->file->size - reader->position;
    const size_t count = (size_t)size < left ? (size_t)size : left;
    reader->overrun |= size > 0 && left == 0;
    memcpy(data, reader->file->data + reader->position, count);
    reader->position += count;
    return (int)count;
}

static void reader_skip(void* user, int size) {
    picture_reader* reader = user;
    const size_t left = reader->file->size - reader->position;
    reader->position += (size_t)size < left ? (size_t)size : left;
}

static int reader_at_end(void* user) {
    const picture_reader* reader = user;
    return reader->position == reader->file->size;
}

/// A small file can unpack to any size. BMP gives a top-down picture a negative height.
static tn_status check_size(const file_contents* file, int width, int height, tn_message* why) {
    if (llabs((long long)width * height) <= PICTURE_MAX_PIXELS) return TN_OK;
    return tn_decline(why, "the picture %s has %dx%d pixels; the limit is %d. Scale it down.",
                      file->path, width, height, PICTURE_MAX_PIXELS);
}

static tn_status damaged(const file_contents* file, const char* reason, tn_message* why) {
    return tn_fail(why, TN_INVALID,
                   "the picture %s is damaged or truncated, or of a kind that is not read (%s).",
                   file->path, reason && *reason ? reason : "no reason given");
}

static tn_status decode_with_stb(const file_contents* file, decoded_picture* picture,
                                 tn_message* why) {
    const stbi_io_callbacks callbacks = {reader_read, reader_skip, reader_at_end};
    picture_reader header = {file};
    int width = 0;
    int height = 0;
    if (stbi_info_from_callbacks(&callbacks, &header, &width, &height, NULL)) {
        TN_TRY(check_size(file, width, height, why));
    }
    picture_reader reader = {file};
    uint16_t* samples =
        stbi_load_16_from_callbacks(&callbacks, &reader, &width, &height, NULL, RGBA);
    *picture = (decoded_picture){width, height, samples};
    if (samples && width && height && !reader.overrun) return TN_OK;
    picture_release(picture);
    return damaged(file, reader.overrun ? "it ends early" : stbi_failure_reason(), why);
}

/// The decoder of animations reads still pictures too.
static tn_status decode_webp(const file_contents* file, decoded_picture* picture, tn_message* why) {
    int width = 0;
    int height = 0;
    if (WebPGetInfo(file->data, file->size, &width, &height)) {
        TN_TRY(check_size(file, width, height, why));
    }
    WebPAnimDecoder* decoder = WebPAnimDecoderNew(&(WebPData){file->data, file->size}, NULL);
    WebPAnimInfo info;
    uint8_t* frame = NULL;
    int milliseconds = 0;
    const bool decoded = WebPAnimDecoderGetInfo(decoder, &info) &&
                         WebPAnimDecoderGetNext(decoder, &frame, &milliseconds);
    if (decoded) {
        const size_t count = (size_t)info.canvas_width * info.canvas_height * RGBA;
        *picture = (decoded_picture){info.canvas_width, info.canvas_height,
                                     allocate(count, sizeof(uint16_t))};
        for (size_t i = 0; i < count; i++)
            picture->samples[i] = frame[i] * (UINT16_MAX / UINT8_MAX);
    }
    WebPAnimDecoderDelete(decoder);
    return decoded ? TN_OK : damaged(file, "libwebp cannot decode it", why);
}

/// Orientations 5 to 8 are 1 to 4 of the transposed picture: as it is, mirrored, turned by half,
/// and upside down.
static void orient(decoded_picture* picture, int orientation) {
    picture->row_step = picture->width;
    picture->column_step = 1;
    if (orientation > 4) {
        *picture = (decoded_picture){picture->height, picture->width, picture->samples,
                                     .row_step = 1, .column_step = picture->width};
        orientation -= 4;
    }
    if (orientation == 2 || orientation == 3) {
        picture->origin += (picture->width - 1) * picture->column_step;
        picture->column_step *= -1;
    }
    if (orientation == 3 || orientation == 4) {
        picture->origin += (picture->height - 1) * picture->row_step;
        picture->row_step *= -1;
    }
}

tn_status picture_decode(const file_contents* file, decoded_picture* out_picture, tn_message* why) {
    TN_TRY((FILE_HAS(file, 0, "RIFF") ? decode_webp : decode_with_stb)(file, out_picture, why));
    orient(out_picture, picture_orientation(file));
    return TN_OK;
}

static void write_bytes(void* stream, void* data, int size) {
    fwrite(data, 1, (size_t)size, stream);
}

tn_status picture_write(const char* path, const uint8_t* rgb, int width, int height,
                        tn_message* why) {
    FILE* stream = NULL;
    TN_TRY(file_create(path, &stream, why));
    const int encoded = stbi_write_png_to_func(write_bytes, stream, width, height, 3, rgb, 0);
    TN_TRY(file_finish(why));
    return encoded ? TN_OK : tn_fail(why, TN_NO_MEMORY, "out of memory while writing %s.", path);
}

#else

static tn_status left_out(const char* path, tn_message* why) {
    return tn_decline(
        why, "%s: this build has no pictures; they need libstb-dev, libwebp-dev and libexif-dev.",
        path);
}

tn_status picture_decode(const file_contents* file, decoded_picture* out_picture, tn_message* why) {
    (void)out_picture;
    return left_out(file->path, why);
}

tn_status picture_write(const char* path, const uint8_t* rgb, int width, int height,
                        tn_message* why) {
    (void)rgb, (void)width, (void)height;
    return left_out(path, why);
}

#endif
