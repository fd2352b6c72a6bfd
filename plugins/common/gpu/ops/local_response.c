// The local response norm of floats.
#include "kernels/local_response.h"

#include "general.h"
#include "units.h"

/// The taps of a window along an axis of `size`.
static int64_t taps_along(const tn_lrn_desc* desc, int64_t size) {
    const int64_t taps = (int64_t)desc->before + desc->after + 1;
    return taps < size ? taps : size;
}

tn_status gpu_supports_local_response(const gpu_device* device, const tn_node* node,
                                      tn_message* why) {
    TN_TRY(gpu_require_floats(device, node, why));
    const tn_tensor* x = node->inputs[0];
    const tn_lrn_desc* desc = node->lrn;
    const int64_t taps = desc->within_channel
                             ? taps_along(desc, x->dims[1]) * taps_along(desc, x->dims[2])
                             : taps_along(desc, tn_tensor_channels(x));
    // Each tap may loop three times over 16 lanes.
    const int64_t most = GPU_MOST_ITERATIONS / 60;
    if (taps <= most) return TN_OK;
    return tn_decline(why, "the window has %lld elements; at most %lld are supported",
                      (long long)taps, (long long)most);
}

void gpu_write_local_response(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const tn_lrn_desc* desc = node->lrn;
    const struct local_response_parameters p = {
        .height = desc->within_channel ? (int)x->dims[1] : 1,
        .channels = (int)tn_tensor_channels(x),
        .count = (int)tn_tensor_count(x),
        .before = desc->before,
        .after = desc->after,
        .bias = desc->bias,
        .alpha = desc->alpha,
        .beta = desc->beta,
    };
    const int64_t pixels = p.count / p.channels;
    const int64_t columns = desc->within_channel ? x->dims[2] : pixels;
    const uint32_t lanes = gpu_row_lanes(recipe, p.channels, p.count);
    gpu_launch* launch = gpu_add_launch(recipe, "local_response", gpu_steps(p.channels, lanes),
                                        columns, pixels / columns);
    launch->width = lanes;
    launch->loose = true;
    launch->constants[RESPONSE_TYPE] = x->dtype;
    launch->constants[RESPONSE_WITHIN_CHANNEL] = desc->within_channel != 0;
    launch->slots[IN0] = gpu_operand(recipe, x);
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    GPU_SET_PARAMETERS(launch, p);
}
