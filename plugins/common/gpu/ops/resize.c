// Nearest resizing of any type, and bilinear resizing of floats. The host finds the sources, so
// they are those of the reference on every device.
#include "kernels/resize.h"

#include <tenon/kit.h>

#include "general.h"
#include "host_table.h"
#include "units.h"

typedef struct resize_tap {
    int32_t first;
    int32_t second;
    float weight;
    int32_t padding;
} resize_tap;

static void find_taps(const tn_node* node, uint32_t axis, resize_tap* out_taps) {
    const int32_t coordinates = node->resize->coordinates;
    const int64_t in = node->inputs[0]->dims[axis];
    const int64_t out = node->outputs[0]->dims[axis];
    for (int64_t i = 0; i < out; i++) {
        if (node->resize->kind == TN_RESIZE_NEAREST) {
            out_taps[i].first = (int32_t)tn_nearest_source(coordinates, i, in, out);
        } else {
            tn_linear_tap tap = tn_linear_tap_at(coordinates, i, in, out);
            // Before the first pixel both taps are that one, and a weight above 1 could overflow.
            if (tap.fraction < 0 && tn_dtype_is_float(node->inputs[0]->dtype)) tap.fraction = 0;
            out_taps[i] = (resize_tap){(int32_t)tap.first, (int32_t)tap.second, tap.fraction};
        }
    }
}

static int64_t table_words(const tn_tensor* y) {
    return (y->dims[1] + y->dims[2]) * (int64_t)(sizeof(resize_tap) / sizeof(int32_t));
}

static gpu_view table_of_taps(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    resize_tap* taps = gpu_start_table(recipe, table_words(y));
    if (!taps) return (gpu_view){GPU_NOWHERE};
    find_taps(node, 2, taps);
    find_taps(node, 1, taps + y->dims[2]);
    return gpu_finish_table(recipe, taps, table_words(y));
}

static tn_status require_kind(const gpu_device* device, const tn_node* node, int32_t kind,
                              tn_message* why) {
    if (node->resize->kind != kind) {
        return tn_decline(why, "it is not %s", kind == TN_RESIZE_NEAREST ? "nearest" : "bilinear");
    }
    return gpu_require_table(device, table_words(node->outputs[0]), "sources", why);
}

/// Binds the inputs of a launch whose pixels have `channels` elements or units.
static void bind_inputs(gpu_recipe* recipe, const tn_node* node, gpu_launch* launch,
                        int64_t channels) {
    const tn_tensor* x = node->inputs[0];
    const struct resize_parameters p = {(int)x->dims[1], (int)x->dims[2],
                                        (int)node->outputs[0]->dims[1], (int)channels,
                                        (int)tn_tensor_count(x)};
    GPU_SET_PARAMETERS(launch, p);
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[IN1] = table_of_taps(recipe, node);
}

tn_status gpu_supports_nearest(const gpu_device* device, const tn_node* node, tn_message* why) {
    return require_kind(device, node, TN_RESIZE_NEAREST, why);
}

void gpu_write_nearest(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    const int64_t pixel_bytes = y->dims[3] * (int64_t)tn_dtype_size(y->dtype);
    const int64_t unit = gpu_unit_of(recipe, pixel_bytes);
    gpu_launch* launch = gpu_add_unit_launch(recipe, "nearest", unit, 0, pixel_bytes / unit,
                                             y->dims[2], y->dims[0] * y->dims[1]);
    bind_inputs(recipe, node, launch, pixel_bytes / unit);
    launch->slots[OUT0] = gpu_operand(recipe, y);
}

tn_status gpu_supports_bilinear(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_floats(device, node, why));
    return require_kind(device, node, TN_RESIZE_BILINEAR, why);
}

void gpu_write_bilinear(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    const uint32_t lanes = gpu_row_lanes(recipe, y->dims[3], tn_tensor_count(y));
    gpu_launch* launch = gpu_add_launch(recipe, "bilinear", gpu_steps(y->dims[3], lanes),
                                        y->dims[2], y->dims[0] * y->dims[1]);
    launch->width = lanes;
    launch->loose = true;
    launch->constants[RESIZE_TYPE] = y->dtype;
    launch->constants[RESIZE_ALIGNED] = gpu_is_multiple(recipe, y->dims[3], lanes);
    bind_inputs(recipe, node, launch, y->dims[3]);
    gpu_attach_epilogue(recipe, launch);
}
