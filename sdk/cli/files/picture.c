#include "files/picture.h"

#ifdef TENON_PICTURES

#include <math.h>
#include <stb_image.h>
#include <stb_image_resize.h>
#include <stb_image_write.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "base/elements.h"
#include "base/report.h"
#include "files/writing.h"

/// stb's resizer counts a row's bytes, and the picture's, in an int.
enum { MAX_SIDE = 1 << 13, MAX_PIXELS = 130000000 };

typedef struct picture {
    int width;
    int height;
    int channels;
    float* pixels;  ///< Interleaved, from 0 to 255.
} picture;

/// stb takes the missing end of a BMP or GIF for zeros, so reads past the end are noted here.
typedef struct picture_reader {
    const file_contents* file;
    size_t position;
    bool overrun;
} picture_reader;

typedef struct picture_layout {
    uint32_t row_axis;  ///< The columns are on the next.
    int channels;
    bool planar;
} picture_layout;

/// stb knows more formats, but misreads 16-bit or truncated PNM, and takes much else for TGA.
bool picture_recognise(const file_contents* file) {
    static const char* const signatures[] = {"\x89PNG", "\xFF\xD8\xFF", "BM", "GIF8"};
    for (size_t i = 0; i < TN_COUNT(signatures); i++) {
        const char* signature = signatures[i];
        if (strncmp((const char*)file->data, signature, strlen(signature)) == 0) return true;
    }
    return false;
}

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3 || size == 4;
}

/// Tries HWC, CHW and HW on the innermost axes. Those outside must be 1, or free to be.
static bool find_layout(const tn_tensor* tensor, picture_layout* out_layout) {
    const uint32_t rank = tensor->rank;
    if (rank < 2) return false;
    uint32_t outer = rank - 2;
    *out_layout = (picture_layout){outer, 1, true};
    if (rank >= 3 && is_channel_count(tensor->dims[rank - 1])) {
        *out_layout = (picture_layout){--outer, (int)tensor->dims[rank - 1], false};
    } else if (rank >= 3 && is_channel_count(tensor->dims[rank - 3])) {
        out_layout->channels = (int)tensor->dims[--outer];
    }
    for (uint32_t axis = 0; axis < rank; axis++) {
        const int64_t size = tensor->dims[axis];
        if (size == 0 || size > (axis < outer ? 1 : MAX_SIDE)) return false;
    }
    return tensor->dtype != TN_BOOL && tensor->dims[out_layout->row_axis] != 1;
}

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

static tn_status decode(const file_contents* file, picture* image, tn_message* why) {
    const stbi_io_callbacks callbacks = {reader_read, reader_skip, reader_at_end};
    picture_reader header = {file};
    // A small file can unpack to any size. BMP gives a top-down picture a negative height.
    if (stbi_info_from_callbacks(&callbacks, &header, &image->width, &image->height, NULL) &&
        llabs((long long)image->width * image->height) > MAX_PIXELS) {
        return tn_decline(why, "the picture %s has %dx%d pixels; the limit is %d. Scale it down.",
                          file->path, image->width, image->height, MAX_PIXELS);
    }
    picture_reader reader = {file};
    uint16_t* deep = stbi_load_16_from_callbacks(&callbacks, &reader, &image->width, &image->height,
                                                 NULL, image->channels);
    if (!deep || reader.overrun) {
        stbi_image_free(deep);
        const char* reason = reader.overrun ? "it ends early" : stbi_failure_reason();
        return tn_fail(why, TN_INVALID, "the picture %s is damaged or truncated (%s).", file->path,
                       reason && *reason ? reason : "no reason given");
    }
    const size_t count = (size_t)image->width * (size_t)image->height * (size_t)image->channels;
    image->pixels = allocate(count, sizeof(float));
    for (size_t i = 0; i < count; i++) image->pixels[i] = (float)deep[i] / (UINT16_MAX / 255.0F);
    stbi_image_free(deep);
    return TN_OK;
}

static tn_status resize(picture* image, int width, int height, tn_message* why) {
    // The filter would blur a picture that already has the size.
    if (width == image->width && height == image->height) return TN_OK;
    float* pixels = allocate((size_t)width * (size_t)height, image->channels * sizeof(float));
    const int resized = stbir_resize_float(image->pixels, image->width, image->height, 0, pixels,
                                           width, height, 0, image->channels);
    free(image->pixels);
    *image = (picture){width, height, image->channels, pixels};
    return resized ? TN_OK : tn_fail(why, TN_NO_MEMORY, "out of memory while resizing a picture.");
}

/// TensorFlow's colour models mostly want -1 to 1, and the others 0 to 1.
static pixel_scaling default_scaling(const tn_tensor* tensor, picture_layout layout) {
    const bool real = tn_dtype_is_float(tensor->dtype) || tn_is_quantized(tensor);
    const bool centred = real && !layout.planar && layout.channels > 1;
    const double mean = centred ? 127.5 : 0;
    const double std = real ? 255 - mean : 1;
    return (pixel_scaling){false, {mean, mean, mean}, {std, std, std}};
}

static void store(const picture* image, picture_layout layout, const pixel_scaling* given,
                  tn_tensor* tensor) {
    const pixel_scaling scaling = given->given ? *given : default_scaling(tensor, layout);
    const bool raw = !given->given && tn_dtype_size(tensor->dtype) == 1;
    const int64_t area = (int64_t)image->width * image->height;
    for (int64_t i = 0; i < area * image->channels; i++) {
        const int64_t channel = i % image->channels;
        const int64_t index = layout.planar ? channel * area + i / image->channels : i;
        const double pixel = fminf(fmaxf(image->pixels[i], 0), 255);
        if (raw) {
            element_set_raw(tensor, index, tensor->dtype == TN_I8 ? pixel + INT8_MIN : pixel);
        } else {
            const int64_t colour = channel % 3;  // Alpha is scaled like the first channel.
            element_set_real(tensor, index, (pixel - scaling.mean[colour]) / scaling.std[colour]);
        }
    }
}

tn_status picture_to_input(const file_contents* file, const pixel_scaling* scaling,
                           tn_tensor* tensor, tn_message* why) {
    picture_layout layout;
    if (!find_layout(tensor, &layout)) {
        tn_tensor_text shape;
        return tn_fail(why, TN_INVALID,
                       "input \"%s\" needs %s, which is not the shape of one picture like %s. "
                       "Give it a .npy file.",
                       name_of(tensor), tn_tensor_describe(tensor, &shape), file->path);
    }
    picture image = {.channels = layout.channels};
    TN_TRY(decode(file, &image, why));
    int64_t* size = &tensor->dims[layout.row_axis];
    if (size[0] < 0) size[0] = image.height;
    if (size[1] < 0) size[1] = image.width;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] < 0) tensor->dims[axis] = 1;
    }
    tn_status status = resize(&image, (int)size[1], (int)size[0], why);
    if (status == TN_OK) status = tensor_allocate(tensor, why);
    if (status == TN_OK) store(&image, layout, scaling, tensor);
    free(image.pixels);
    return status;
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
    return tn_decline(why, "%s: this build has no pictures; they need libstb-dev.", path);
}

bool picture_recognise(const file_contents* file) {
    (void)file;
    return false;
}

tn_status picture_to_input(const file_contents* file, const pixel_scaling* scaling,
                           tn_tensor* tensor, tn_message* why) {
    (void)scaling, (void)tensor;
    return left_out(file->path, why);
}

tn_status picture_write(const char* path, const uint8_t* rgb, int width, int height,
                        tn_message* why) {
    (void)rgb, (void)width, (void)height;
    return left_out(path, why);
}

#endif
