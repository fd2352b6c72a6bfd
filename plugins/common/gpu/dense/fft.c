/// Convolution by overlapping tiles and mixed-radix FFTs. The picture is real, so only half of the
/// frequencies along x are kept.
#include <math.h>

#include "tiling.h"

#define TURN 6.283185307179586

enum {
    /// A window that is shorter along both axes gains nothing.
    LEAST_TAPS = 5,
    MOST_LENGTH = 1024,
};

/// The largest that divides `length`; 0 if none does.
static int32_t radix_of(int32_t length) {
    static const int32_t radices[] = {8, 7, 5, 4, 3, 2};
    for (size_t i = 0; i < TN_COUNT(radices); i++) {
        if (length % radices[i] == 0) return radices[i];
    }
    return 0;
}

/// Negative for a length that is no product of the radices.
static int32_t pass_count(int32_t length) {
    int32_t passes = 0;
    for (; length > 1; passes++) {
        const int32_t radix = radix_of(length);
        if (!radix) return -1;
        length /= radix;
    }
    return passes;
}

/// A convolution correlates, so the weights get the inverse transform's sign. They also take its
/// divisor, and count twice for a frequency whose mirror image is dropped.
static void factor(int32_t points, int32_t taps, int32_t point, int32_t tap, bool is_x,
                   double out_factor[2]) {
    (void)taps;
    const double scale = (is_x && point > 0 && 2 * point < points ? 2.0 : 1.0) / points;
    const double angle = TURN * (point * tap % points) / points;
    out_factor[0] = scale * cos(angle);
    out_factor[1] = scale * sin(angle);
}

static dense_tiling tiling_of(const dense_layer* layer, dense_tile tile) {
    const int32_t results[AXES] = {layer->sizes.result_height, layer->sizes.result_width};
    dense_tiling tiling = {layer, tile, .parts = 2, .factor = factor};
    for (int axis = 0; axis < AXES; axis++) {
        const int32_t taps = dense_taps(layer, axis);
        const int64_t outputs = layer->varies ? tile.cut : gpu_min(tile.cut, results[axis]);
        int32_t length = taps == 1 ? 1 : (int32_t)outputs + taps - 1;
        while (pass_count(length) < 0) length++;
        tiling.points[axis] = length;
    }
    tiling.kept_x = tiling.points[AXIS_X] / 2 + 1;
    return tiling;
}

static bool applies(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    const int64_t taps = gpu_max(layer->taps_y, layer->sizes.taps_x);
    if (!dense_can_tile(device, layer, tile) || taps < LEAST_TAPS || tile.cut < 1 ||
        tile.cut + taps - 1 > MOST_LENGTH) {
        return false;
    }
    const dense_tiling tiling = tiling_of(layer, tile);
    return dense_tiling_fits(device, &tiling);
}

static double cost(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    const dense_tiling tiling = tiling_of(layer, tile);
    const double kept = (double)tiling.kept_x / tiling.points[AXIS_X];
    const double sweeps =
        1 + pass_count(tiling.points[AXIS_X]) + kept * pass_count(tiling.points[AXIS_Y]);
    return dense_tiling_cost(device, &tiling, sweeps);
}

static gpu_view roots_of_unity(gpu_recipe* recipe, int32_t length) {
    float roots[MOST_LENGTH][2];
    for (int32_t i = 0; i < length; i++) {
        roots[i][0] = (float)cos(TURN * i / length);
        roots[i][1] = (float)sin(TURN * i / length);
    }
    return gpu_table(recipe, roots, (size_t)length * sizeof *roots);
}

/// A transform along one axis of the first `lines` lines. Only the first `live` points of a line
/// are read, and only the first `wanted` written.
typedef struct transform {
    int axis;
    bool inverse;
    int32_t lines;
    int32_t live;
    int32_t wanted;
} transform;

static void add_passes(gpu_recipe* recipe, dense_band* band, transform along) {
    const dense_tiling* tiling = band->tiling;
    const int32_t length = tiling->points[along.axis];
    const int32_t channels =
        along.inverse ? tiling->layer->sizes.columns : tiling->layer->sizes.depth;
    const int32_t plane = 2 * band->count * channels;
    const int32_t strides[AXES] = {plane, plane * tiling->points[AXIS_Y]};
    const gpu_view roots = roots_of_unity(recipe, length);
    for (int32_t done = 1; done < length;) {
        const int32_t radix = radix_of(length / done);
        const struct fft_pass_parameters sizes = {
            .channels = channels,
            .done = done,
            .live = done == 1 ? along.live : length,
            .wanted = done * radix == length ? along.wanted : length,
            .point_stride = strides[along.axis],
            .line_stride = strides[along.axis == AXIS_Y ? AXIS_X : AXIS_Y],
            .direction = along.inverse ? 1.0F : -1.0F,
        };
        gpu_launch* launch = dense_add_stage(recipe, band, "fft_pass", channels,
                                             (int64_t[]){plane / 2, length / radix, along.lines});
        GPU_SET_PARAMETERS(launch, sizes);
        launch->slots[IN1] = roots;
        launch->constants[RADIX] = radix;
        memcpy(launch->local, (uint32_t[]){64, 1, 1}, sizeof launch->local);
        done *= radix;
    }
}

/// `band` is a copy, because the products stay where they are.
static gpu_view add_squares(gpu_recipe* recipe, dense_band band) {
    const dense_tiling* tiling = band.tiling;
    const int32_t channels = tiling->layer->sizes.columns;
    const struct tiles_parameters sizes = {.channels = channels,
                                           .plane = 2 * band.count * channels,
                                           .biased = tiling->layer->bias != NULL,
                                           .products = tiling->kept_x * tiling->points[AXIS_Y]};
    const gpu_view squares = gpu_scratch(recipe, (band.count + 1) * sizeof(float) * channels);
    gpu_launch* launch = dense_add_stage(recipe, &band, "fft_squares", channels,
                                         (int64_t[]){channels, band.count, 1});
    GPU_SET_PARAMETERS(launch, sizes);
    launch->slots[IN2] = band.bias;
    launch->slots[OUT0] = squares;
    return squares;
}

static void write_band(gpu_recipe* recipe, dense_band* band) {
    const dense_tiling* tiling = band->tiling;
    const int32_t height = tiling->points[AXIS_Y];
    const int32_t width = tiling->points[AXIS_X];
    const int32_t kept = tiling->kept_x;
    const int32_t down = dense_tile_outputs(tiling, AXIS_Y);
    const int32_t across = dense_tile_outputs(tiling, AXIS_X);
    dense_add_tile_input(recipe, band, "fft_input", (int64_t)height * width);
    add_passes(recipe, band, (transform){AXIS_X, false, height, width, kept});
    add_passes(recipe, band, (transform){AXIS_Y, false, kept, height, height});
    dense_multiply_points(recipe, band);
    const gpu_view squares = add_squares(recipe, *band);
    add_passes(recipe, band, (transform){AXIS_Y, true, kept, height, down});
    add_passes(recipe, band, (transform){AXIS_X, true, down, kept, across});
    dense_add_tile_output(recipe, band, "fft_output", (int64_t)down * across, 1, 1)->slots[IN2] =
        squares;
}

static void write(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile) {
    const dense_tiling tiling = tiling_of(layer, tile);
    dense_write_bands(recipe, &tiling, write_band);
    gpu_recipe_name(recipe, "fft_%dx%d", tiling.points[AXIS_Y], tiling.points[AXIS_X]);
}

const dense_algorithm dense_fft = {applies, write, cost};
