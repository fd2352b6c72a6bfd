/// Winograd's minimal filtering F(m, r): m results of r taps from m + r - 1 products, along one
/// axis or both.
#include <math.h>

#include "tiling.h"

typedef struct winograd_form {
    int32_t outputs;
    int32_t taps;
    /// Along one axis and along two: the least channels that need no --fast-math. A plain sum's
    /// tolerance grows with its length, and from these on the worst error is about half of it.
    int32_t plain_depths[2];
} winograd_form;

#define NEVER INT32_MAX

static const winograd_form forms[] = {
    {2, 3, {1, 1}}, {4, 3, {8, 16}}, {2, 5, {8, 16}}, {4, 5, {32, NEVER}}, {2, 7, {32, NEVER}},
};

/// Points are numbered as the kernels have them; the last, infinity, has no value.
static double point_at(int32_t points, int32_t index) {
    if (index == 0) return 0;
    const double size = WINOGRAD_POINT(points, (index - 1) / 2);
    return index % 2 ? size : -size;
}

/// The weights' polynomial at the point, over the divisor of Lagrange's formula.
static void factor(int32_t points, int32_t taps, int32_t point, int32_t tap, bool is_x,
                   double out_factor[2]) {
    (void)is_x;
    if (point == points - 1) {
        out_factor[0] = tap == taps - 1;
        return;
    }
    out_factor[0] = pow(point_at(points, point), tap);
    for (int32_t other = 0; other < points - 1; other++) {
        if (other != point) out_factor[0] /= point_at(points, point) - point_at(points, other);
    }
}

static dense_tiling tiling_of(const dense_layer* layer, dense_tile tile) {
    dense_tiling tiling = {layer, tile, .parts = 1, .factor = factor};
    for (int axis = 0; axis < AXES; axis++) {
        const int32_t taps = dense_taps(layer, axis);
        tiling.points[axis] = taps == 1 ? 1 : tile.cut + taps - 1;
    }
    tiling.kept_x = tiling.points[AXIS_X];
    return tiling;
}

static bool has_form(const gpu_device* device, const dense_layer* layer, int32_t outputs) {
    const int32_t taps = (int32_t)gpu_max(layer->taps_y, layer->sizes.taps_x);
    const int32_t fewer = (int32_t)gpu_min(layer->taps_y, layer->sizes.taps_x);
    if (fewer != 1 && fewer != taps) return false;
    for (size_t i = 0; i < TN_COUNT(forms); i++) {
        if (forms[i].outputs != outputs || forms[i].taps != taps) continue;
        return layer->sizes.depth >= forms[i].plain_depths[fewer > 1] ||
               gpu_allows(device, TN_ALLOW_FAST_MATH);
    }
    return false;
}

static bool applies(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    if (!dense_can_tile(device, layer, tile) || !has_form(device, layer, tile.cut)) return false;
    const dense_tiling tiling = tiling_of(layer, tile);
    return dense_tiling_fits(device, &tiling);
}

static double cost(const gpu_device* device, const dense_layer* layer, dense_tile tile) {
    const dense_tiling tiling = tiling_of(layer, tile);
    return dense_tiling_cost(device, &tiling, 1);
}

static void set_points(gpu_launch* launch, const dense_tiling* tiling) {
    launch->constants[POINTS_Y] = tiling->points[AXIS_Y];
    launch->constants[POINTS_X] = tiling->points[AXIS_X];
}

static void write_band(gpu_recipe* recipe, dense_band* band) {
    const dense_tiling* tiling = band->tiling;
    set_points(dense_add_tile_input(recipe, band, "winograd_input", 1), tiling);
    dense_multiply_points(recipe, band);
    set_points(dense_add_tile_output(recipe, band, "winograd_output", 1,
                                     dense_tile_outputs(tiling, AXIS_Y),
                                     dense_tile_outputs(tiling, AXIS_X)),
               tiling);
}

static void write(gpu_recipe* recipe, const dense_layer* layer, dense_tile tile) {
    const dense_tiling tiling = tiling_of(layer, tile);
    dense_write_bands(recipe, &tiling, write_band);
    gpu_recipe_name(recipe, "winograd_%dx%d_%dx%d", dense_tile_outputs(&tiling, AXIS_Y),
                    dense_tile_outputs(&tiling, AXIS_X), layer->taps_y, layer->sizes.taps_x);
}

const dense_algorithm dense_winograd = {applies, write, cost};
