/// Pictures, through stb and libwebp. A build without them reads none and writes none.
#ifndef TENON_CLI_FILES_PICTURE_H
#define TENON_CLI_FILES_PICTURE_H

#include "files/file.h"

/// stb counts a picture's bytes in an int.
enum { PICTURE_MAX_PIXELS = 130000000 };

/// A picture as it is shown: turned as its EXIF data says, and the first frame of an animation.
typedef struct decoded_picture {
    int64_t width;
    int64_t height;
    uint16_t* samples;  ///< RGBA with straight alpha, in the file's order of pixels.
    int64_t origin;     ///< The pixel at the top left. These three count pixels.
    int64_t row_step;
    int64_t column_step;
} decoded_picture;

/// Decodes a PNG, JPEG, BMP, GIF or WebP file. After success, call `picture_release`.
tn_status picture_decode(const file_contents* file, decoded_picture* out_picture, tn_message* why);
void picture_release(decoded_picture* picture);

static inline const uint16_t* picture_pixel(const decoded_picture* picture, int64_t row,
                                            int64_t column) {
    const int64_t index = picture->origin + row * picture->row_step + column * picture->column_step;
    return picture->samples + 4 * index;
}

/// Writes rows of RGB bytes as a PNG. `TN_UNSUPPORTED` in a build without pictures.
tn_status picture_write(const char* path, const uint8_t* rgb, int width, int height,
                        tn_message* why);

#endif
