/// Resampling as Pillow defines it, which is what most models were trained with.
#ifndef TENON_CLI_PREPROCESSING_RESIZE_H
#define TENON_CLI_PREPROCESSING_RESIZE_H

#include "preprocessing/recipe.h"

typedef struct float_picture {
    picture_size size;
    int channels;
    float* pixels;  ///< Interleaved, from 0 to 255. The caller frees them.
} float_picture;

/// Resizes the picture to `resized`, crops the centre `crop` of that, and stretches the crop to
/// `result`, all in one step. What the crop has outside the picture is black.
void picture_resize(float_picture* image, picture_size resized, picture_size crop,
                    picture_size result, resize_filter filter);

#endif
