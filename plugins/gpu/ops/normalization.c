// Softmax and the norms of floats. The batch norm is left to its lowering, which is a chain that
// can be fused into the op before it.
#include <math.h>
#include <string.h>

#include "general.h"
#include "kernels/local_response.h"
#include "span.h"
#include "units.h"

static int32_t kind_of(tn_op op) {
    switch (op) {
        case TN_OP_SOFTMAX: return NORM_SOFTMAX;
        case TN_OP_LOG_SOFTMAX: return NORM_LOG_SOFTMAX;
        case TN_OP_RMS_NORM: return NORM_RMS;
        case TN_OP_L2_NORM: return NORM_L2;
        default: return NORM_STANDARD;
    }
}

static bool is_softmax(const tn_node* node) {
    return node->op == TN_OP_SOFTMAX || node->op == TN_OP_LOG_SOFTMAX;
}

static gpu_span span_of(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    if (node->op == TN_OP_INSTANCE_NORM) return gpu_span_of(x, 1, x->rank - 1);
    const uint32_t axis = (uint32_t)(is_softmax(node) ? node->softmax->axis : node->norm->axis);
    const bool has_one_axis = is_softmax(node) || node->op == TN_OP_L2_NORM;
    return gpu_span_of(x, axis, has_one_axis ? axis + 1 : x->rank);
}

/// The axis that the kernel's vectors run along, and gamma and beta with them.
static int64_t width_of(gpu_span span) {
    return span.inner == 1 ? span.size : span.inner;
}

/// Whether `parameter`, which broadcasts to x, has one element for each of x's last `width`.
static bool covers(const tn_tensor* parameter, const tn_tensor* x, int64_t width) {
    if (tn_tensor_count(parameter) != width) return false;
    int64_t covered = 1;
    for (uint32_t back = 1; covered < width; back++) {
        if (parameter->dims[parameter->rank - back] != x->dims[x->rank - back]) return false;
        covered *= x->dims[x->rank - back];
    }
    return true;
}

tn_status gpu_supports_norm(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_floats(device, node, why));
    const int64_t width = width_of(span_of(node));
    for (uint32_t i = 1; i < node->input_count; i++) {
        if (node->inputs[i] && !covers(node->inputs[i], node->inputs[0], width)) {
            return tn_decline(why, "%s is not one value for each of a row's %lld elements",
                              i == 1 ? "gamma" : "beta", (long long)width);
        }
    }
    return TN_OK;
}

tn_status gpu_supports_norm_with_epilogue(const gpu_device* device, const tn_node* node,
                                          tn_message* why) {
    TN_TRY(gpu_supports_norm(device, node, why));
    if (width_of(span_of(node)) == tn_tensor_channels(node->outputs[0])) return TN_OK;
    return tn_decline(why, "its rows are not the last axis");
}

/// For an axis that is cut into chunks: reduces it to the centres and, `*out_totals` floats on, the
/// sums around them.
static gpu_view find_statistics(gpu_recipe* recipe, const tn_node* node, int* out_totals) {
    const gpu_span span = span_of(node);
    const size_t bytes =
        (size_t)gpu_steps(span.outer * span.inner * (int64_t)sizeof(float), 256) * 256;
    const gpu_view statistics = gpu_scratch(recipe, 2 * bytes);
    gpu_reduction pass = {span,
                          is_softmax(node) ? OPERATION_MAX : OPERATION_ADD,
                          gpu_operand(recipe, node->inputs[0]),
                          node->inputs[0]->dtype,
                          statistics,
                          TN_F32};
    pass.result.bytes = bytes;
    pass.averages = kind_of(node->op) == NORM_STANDARD;
    if (is_softmax(node)) {
        pass.negates = node->softmax->beta < 0;
        pass.beta = fabsf(node->softmax->beta);
    }
    if (is_softmax(node) || pass.averages) {
        gpu_reduce(recipe, pass);
        pass.centres = pass.result;
    }
    pass.operation = OPERATION_ADD;
    pass.averages = false;
    pass.term = is_softmax(node) ? TERM_EXP : TERM_SQUARE;
    pass.result.offset += bytes;
    gpu_reduce(recipe, pass);
    *out_totals = (int)(bytes / sizeof(float));
    return statistics;
}

void gpu_write_norm(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* gamma = tn_node_input(node, 1);
    const tn_tensor* beta = tn_node_input(node, 2);
    const gpu_sweep sweep = gpu_sweep_of(recipe->device, span_of(node), true);
    struct span_parameters p = {.sign = 1};
    if (is_softmax(node)) {
        // Beta is applied to the distance from the extreme, where its rounding matters least.
        p.sign = node->softmax->beta < 0 ? -1.0F : 1.0F;
        p.beta = fabsf(node->softmax->beta);
    } else {
        p.epsilon = node->norm->epsilon;
    }
    const bool is_cut = sweep.chunk < sweep.span.size;
    const gpu_view statistics = is_cut ? find_statistics(recipe, node, &p.totals) : (gpu_view){0};
    gpu_launch* launch = gpu_add_sweep(recipe, (const char*[]){"normalize", "normalize_teams"},
                                       &sweep, node->inputs[0]->dtype, p);
    launch->constants[SPAN_CONTINUES] = is_cut;
    launch->constants[NORM_KIND] = kind_of(node->op);
    launch->constants[NORM_GAMMA_TYPE] = gamma ? gamma->dtype : 0;
    launch->constants[NORM_BETA_TYPE] = beta ? beta->dtype : 0;
    launch->slots[IN0] = gpu_operand(recipe, node->inputs[0]);
    launch->slots[IN1] = gpu_operand(recipe, gamma);
    launch->slots[IN2] = gpu_operand(recipe, beta);
    launch->slots[OUT1] = statistics;
    gpu_attach_epilogue(recipe, launch);
    gpu_recipe_name(recipe, "%s%s", node->op_name, sweep.team > 1 ? "_teams" : "");
}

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
    const uint32_t lanes = gpu_row_lanes(recipe->device, p.channels, p.count);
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
