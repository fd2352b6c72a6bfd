/// Pictures, through stb. A build without it recognises none and writes none.
#ifndef TENON_CLI_FILES_PICTURE_H
#define TENON_CLI_FILES_PICTURE_H

#include <tenon/tensor.h>

#include "files/file.h"

/// A channel's value is (pixel - mean) / std, for pixels from 0 to 255.
typedef struct pixel_scaling {
    bool given;  ///< False: the input's type and layout choose.
    double mean[3];
    double std[3];
} pixel_scaling;

bool picture_recognise(const file_contents* file);

/// Gives `tensor`, which arrives as the input that the model wants, the picture resized to it.
tn_status picture_to_input(const file_contents* file, const pixel_scaling* scaling,
                           tn_tensor* tensor, tn_message* why);

/// Writes rows of RGB bytes as a PNG. `TN_UNSUPPORTED` in a build without pictures.
tn_status picture_write(const char* path, const uint8_t* rgb, int width, int height,
                        tn_message* why);

#endif
