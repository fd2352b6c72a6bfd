#include "preprocessing/pixels.h"

#include <math.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/elements.h"
#include "base/report.h"
#include "files/picture.h"
#include "preprocessing/resize.h"
#include "preprocessing/scaling.h"

enum { MAX_SIDE = 1 << 13, ALPHA = 3, RGBA = 4 };

typedef struct picture_layout {
    uint32_t row_axis;  ///< The columns are on the next.
    int channels;
    bool planar;
} picture_layout;

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3 || size == 4;
}

/// Tries HWC, CHW and HW on the innermost axes. Those outside must be 1, or free to be. Models on
/// the Hub leave even the channels of NCHW symbolic, and mean three.
static bool find_layout(const tn_tensor* tensor, picture_layout* out_layout) {
    const uint32_t rank = tensor->rank;
    if (rank < 2) return false;
    uint32_t outer = rank - 2;
    *out_layout = (picture_layout){outer, 1, true};
    if (rank >= 3 && is_channel_count(tensor->dims[rank - 1])) {
        *out_layout = (picture_layout){--outer, (int)tensor->dims[rank - 1], false};
    } else if (rank >= 3 && is_channel_count(tensor->dims[rank - 3])) {
        out_layout->channels = (int)tensor->dims[--outer];
    } else if (rank >= 4 && tensor->dims[rank - 3] < 0) {
        out_layout->channels = 3;
    }
    for (uint32_t axis = 0; axis < rank; axis++) {
        const int64_t size = tensor->dims[axis];
        if (size == 0 || size > (axis < outer ? 1 : MAX_SIDE)) return false;
    }
    const bool is_batch_of_rows = rank == 2 && tensor->dims[0] < 0 && tensor->dims[1] > 0;
    return tensor->dtype != TN_BOOL && tensor->dims[out_layout->row_axis] != 1 && !is_batch_of_rows;
}

static void convert_pixel(const uint16_t stored[static RGBA], int channels, bool is_grey,
                          float* out_pixel) {
    const double alpha = (double)stored[ALPHA] / UINT16_MAX;
    double colours[3];
    for (int i = 0; i < 3; i++) {
        colours[i] = stored[i] / (UINT16_MAX / 255.0);
        if (channels != RGBA) colours[i] = colours[i] * alpha + 255 * (1 - alpha);
    }
    // The weights of ITU-R BT.601, as in Pillow and OpenCV.
    const double luma = 0.299 * colours[0] + 0.587 * colours[1] + 0.114 * colours[2];
    for (int i = 0; i < channels && i < 3; i++) out_pixel[i] = (float)(is_grey ? luma : colours[i]);
    if (channels == RGBA) out_pixel[ALPHA] = (float)(alpha * 255);
}

static float_picture convert(const decoded_picture* decoded, int channels, bool is_grey) {
    float_picture image = {{decoded->height, decoded->width}, channels};
    image.pixels = allocate((size_t)(decoded->height * decoded->width), channels * sizeof(float));
    float* pixel = image.pixels;
    for (int64_t row = 0; row < decoded->height; row++) {
        for (int64_t column = 0; column < decoded->width; column++, pixel += channels) {
            convert_pixel(picture_pixel(decoded, row, column), channels, is_grey, pixel);
        }
    }
    return image;
}

static int64_t scaled_side(int64_t side, double numerator, double denominator) {
    return (int64_t)fmax((double)side * numerator / denominator, 1);
}

static picture_size resized_size(picture_size size, const picture_framing* framing) {
    if (framing->size.height) return framing->size;
    if (framing->bounds.height && framing->bounds.width) {
        const double scale = fmin((double)framing->bounds.height / (double)size.height,
                                  (double)framing->bounds.width / (double)size.width);
        return (picture_size){scaled_side(size.height, scale, 1),
                              scaled_side(size.width, scale, 1)};
    }
    const double to = (double)framing->shortest_edge;
    const double from = fmin((double)size.height, (double)size.width);
    const double longer = fmax((double)size.height, (double)size.width);
    const double bound = (double)framing->longest_edge;
    if (bound > 0 && (to == 0 || longer * to / from > bound)) {
        // The shorter side is rounded to the nearest here, and the longer one down otherwise.
        const double scale = bound / longer;
        return (picture_size){(int64_t)fmax(nearbyint((double)size.height * scale), 1),
                              (int64_t)fmax(nearbyint((double)size.width * scale), 1)};
    }
    if (to == 0) return size;
    return (picture_size){scaled_side(size.height, to, from), scaled_side(size.width, to, from)};
}

/// Multiplies the colours by alpha, or divides them by it again.
static void weigh_by_alpha(float_picture* image, bool undo) {
    for (int64_t i = 0; i < image->size.height * image->size.width; i++) {
        float* pixel = image->pixels + i * RGBA;
        const float alpha = pixel[ALPHA] / 255;
        const float factor = undo && alpha > 0 ? 1 / alpha : alpha;
        for (int colour = 0; colour < 3; colour++)
            pixel[colour] = fminf(pixel[colour] * factor, 255);
    }
}

static double stretch(picture_size from, picture_size to) {
    return fabs((double)(to.width * from.height) / (double)(to.height * from.width) - 1);
}

/// Fixes the tensor's symbolic sizes, allocates it, and resizes the picture to it, less any border.
static tn_status frame(float_picture* image, const picture_framing* framing, picture_layout layout,
                       tn_tensor* tensor, tn_message* why) {
    const picture_size resized = resized_size(image->size, framing);
    const picture_size crop = framing->crop.height ? framing->crop : resized;
    int64_t* dims = &tensor->dims[layout.row_axis];
    const picture_size whole = framing->padded.height ? framing->padded : crop;
    if (dims[0] < 0) dims[0] = whole.height;
    if (dims[1] < 0) dims[1] = whole.width;
    if (layout.planar && layout.channels > 1) dims[-1] = layout.channels;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] < 0) tensor->dims[axis] = 1;
    }
    if ((double)dims[0] * (double)dims[1] > PICTURE_MAX_PIXELS) {
        return tn_decline(
            why, "input \"%s\" would get a picture of %lldx%lld; the limit is %d pixels.",
            name_of(tensor), (long long)dims[1], (long long)dims[0], PICTURE_MAX_PIXELS);
    }
    picture_size result = {dims[0], dims[1]};
    if (framing->border == BORDER_UNKNOWN && stretch(image->size, result) > 0.02) {
        return tn_decline(why,
                          "the model's preprocessor_config.json pads a picture in a way of its own "
                          "(do_pad). Pad it to the proportions of input \"%s\", %lldx%lld, as in "
                          "the model's training.",
                          name_of(tensor), (long long)dims[1], (long long)dims[0]);
    }
    if (framing->border == BORDER_OF_ZEROS && crop.height <= dims[0] && crop.width <= dims[1]) {
        result = crop;
    }
    TN_TRY(tensor_allocate(tensor, why));
    // Weighing by alpha keeps the colours of transparent pixels out of their neighbours.
    const bool weighs =
        image->channels == RGBA && (result.height != image->size.height ||
                                    result.width != image->size.width || framing->crop.height);
    if (weighs) weigh_by_alpha(image, false);
    picture_resize(image, resized, crop, result, framing->filter);
    if (weighs) weigh_by_alpha(image, true);
    return TN_OK;
}

static void store(const float_picture* image, picture_layout layout, const pixel_scaling* scaling,
                  bool reverses, tn_tensor* tensor) {
    const int64_t width = tensor->dims[layout.row_axis + 1];
    const int64_t area = tensor->dims[layout.row_axis] * width;
    for (int channel = 0; channel < image->channels; channel++) {
        const int source = reverses && channel != ALPHA ? 2 - channel : channel;
        const int colour = source % 3;  // Alpha is scaled like red.
        for (int64_t i = 0; i < area; i++) {
            const int64_t row = i / width;
            const int64_t column = i % width;
            double value = 0;
            if (row < image->size.height && column < image->size.width) {
                const int64_t at = (row * image->size.width + column) * image->channels + source;
                value = (image->pixels[at] - scaling->mean[colour]) / scaling->std[colour];
            }
            element_set_real(
                tensor, layout.planar ? channel * area + i : i * image->channels + channel, value);
        }
    }
}

tn_status picture_to_input(const file_contents* file, const input_recipe* recipe, tn_tensor* tensor,
                           tn_message* why) {
    picture_layout layout;
    if (!find_layout(tensor, &layout)) {
        tn_message shape;
        return tn_fail(why, TN_INVALID,
                       "input \"%s\" needs %s, which is not the shape of one picture like %s. "
                       "Give it a .npy file.",
                       name_of(tensor), tn_symbols_describe(&recipe->symbols, tensor, &shape),
                       file->path);
    }
    decoded_picture decoded;
    TN_TRY(picture_decode(file, &decoded, why));
    const bool is_grey = layout.channels == 1 || recipe->colours == COLOURS_GREY;
    float_picture image = convert(&decoded, layout.channels, is_grey);
    picture_release(&decoded);
    pixel_scaling scaling;
    tn_status status = scaling_choose(recipe, tensor, layout.channels, file->path, &scaling, why);
    if (status == TN_OK) status = frame(&image, &recipe->framing, layout, tensor, why);
    if (status == TN_OK) {
        store(&image, layout, &scaling, !is_grey && recipe->colours == COLOURS_BGR, tensor);
    }
    free(image.pixels);
    return status;
}
