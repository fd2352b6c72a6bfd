#include "preprocessing/resize.h"

#include <math.h>
#include <stdlib.h>

#include "base/allocation.h"

/// New pixel i of `count` covers the old ones from start + i * step, for the length `step`.
typedef struct axis_mapping {
    double start;
    double step;
    int64_t count;
} axis_mapping;

/// The old pixels from `first` on that make one new pixel.
typedef struct filter_window {
    int64_t first;
    int64_t count;
    double* weights;
} filter_window;

static const double radii[] = {
    [FILTER_BICUBIC] = 2, [FILTER_BILINEAR] = 1, [FILTER_NEAREST] = 1, [FILTER_LANCZOS] = 3};

static double sinc(double x) {
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static double weight_at(resize_filter filter, double distance) {
    const double x = fabs(distance);
    if (x >= radii[filter]) return 0;
    if (filter == FILTER_BILINEAR) return 1 - x;
    if (filter == FILTER_LANCZOS) return sinc(x) * sinc(x / 3);
    // The Catmull-Rom spline.
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
}

/// A filter widens by `spread` as it shrinks a picture, so that every old pixel counts.
static void place_window(resize_filter filter, double centre, double spread, int64_t length,
                         filter_window* window) {
    window->first = (int64_t)centre;
    window->count = centre >= 0 && centre < (double)length;
    window->weights[0] = 1;
    if (filter == FILTER_NEAREST || !window->count) return;
    const double reach = radii[filter] * spread;
    window->first = (int64_t)fmax(centre - reach + 0.5, 0);
    window->count = (int64_t)fmin(centre + reach + 0.5, (double)length) - window->first;
    double sum = 0;
    for (int64_t i = 0; i < window->count; i++) {
        const double distance = (double)(window->first + i) + 0.5 - centre;
        window->weights[i] = weight_at(filter, distance / spread);
        sum += window->weights[i];
    }
    for (int64_t i = 0; i < window->count; i++) window->weights[i] /= sum;
}

static float filtered(const filter_window* window, const float* line, int64_t stride) {
    double sum = 0;
    for (int64_t i = 0; i < window->count; i++) {
        sum += window->weights[i] * line[(window->first + i) * stride];
    }
    return (float)fmin(fmax(sum, 0), 255);
}

/// Resamples the axis whose size `length` points to.
static void resample(float_picture* image, int64_t* length, axis_mapping mapping,
                     resize_filter filter) {
    if (mapping.start == 0 && mapping.step == 1 && mapping.count == *length) return;
    const bool across = length == &image->size.width;
    const int64_t outer = across ? image->size.height : 1;
    const int64_t inner = (across ? 1 : image->size.width) * image->channels;
    float* pixels = allocate((size_t)(outer * mapping.count * inner), sizeof(float));
    filter_window window = {.weights = allocate((size_t)*length, sizeof(double))};
    for (int64_t i = 0; i < mapping.count; i++) {
        const double centre = mapping.start + ((double)i + 0.5) * mapping.step;
        place_window(filter, centre, fmax(mapping.step, 1), *length, &window);
        for (int64_t line = 0; line < outer; line++) {
            const float* from = image->pixels + line * *length * inner;
            float* to = pixels + (line * mapping.count + i) * inner;
            for (int64_t k = 0; k < inner; k++) to[k] = filtered(&window, from + k, inner);
        }
    }
    free(window.weights);
    free(image->pixels);
    image->pixels = pixels;
    *length = mapping.count;
}

static axis_mapping map_axis(int64_t length, int64_t resized, int64_t crop, int64_t result) {
    const double scale = (double)length / (double)resized;
    const double margin = floor((double)(resized - crop) / 2);
    return (axis_mapping){margin * scale, scale * (double)crop / (double)result, result};
}

void picture_resize(float_picture* image, picture_size resized, picture_size crop,
                    picture_size result, resize_filter filter) {
    picture_size* size = &image->size;
    const axis_mapping rows = map_axis(size->height, resized.height, crop.height, result.height);
    const axis_mapping columns = map_axis(size->width, resized.width, crop.width, result.width);
    // The width goes first, as in Pillow, unless widening a tall strip would fill the memory.
    const bool is_strip = size->height * result.width > 16 * size->width * result.height;
    if (is_strip) resample(image, &size->height, rows, filter);
    resample(image, &size->width, columns, filter);
    if (!is_strip) resample(image, &size->height, rows, filter);
}
