// Pooling of floats, and max pooling of integers, quantized or not.
#include <tenon/kit.h>

#include "general.h"
#include "kernels/pool.h"
#include "span.h"
#include "units.h"

_Static_assert(POOL_MAX == TN_POOL_MAX && POOL_AVERAGE == TN_POOL_AVERAGE && POOL_L2 == TN_POOL_L2,
               "the kernel takes the descriptor's kind");

enum {
    /// A tap is up to three loops' steps, a loop over 16 lanes, and a step of counting.
    MOST_TAPS = GPU_MOST_ITERATIONS / 24,
    /// A global pool with more is a reduction, which shares them out among work-items.
    FEW_TAPS = 256,
    /// The same on a GPU, where a work-item waits for each tap in turn.
    FEW_TAPS_ON_GPU = 16,
    MOST_UNROLLED_SIDE = 5,
};

static int64_t tap_count(const tn_node* node) {
    const int32_t* window = node->pool->window;
    return (int64_t)window[0] * window[1] * (node->op == TN_OP_POOL3D ? window[2] : 1);
}

static tn_status require_codes_or_floats(const tn_node* node, tn_message* why) {
    if (tn_dtype_is_float(node->inputs[0]->dtype) || node->pool->kind == TN_POOL_MAX) return TN_OK;
    return tn_decline(why, "it computes new quantized values");
}

tn_status gpu_supports_global_pool(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(require_codes_or_floats(node, why));
    const bool has_teams = !gpu_is_cpu(device) && tn_dtype_is_float(node->inputs[0]->dtype);
    const int64_t few = has_teams ? FEW_TAPS_ON_GPU : FEW_TAPS;
    if (node->pool->kind != TN_POOL_L2 && tap_count(node) > few && gpu_pool_is_global(node)) {
        return TN_OK;
    }
    return tn_decline(why, "it is no maximum or average of a whole, large input");
}

void gpu_write_global_pool(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const bool averages = node->pool->kind == TN_POOL_AVERAGE;
    gpu_reduction reduction = {gpu_span_of(x, 1, x->rank - 1),
                               averages ? OPERATION_ADD : OPERATION_MAX,
                               gpu_operand(recipe, x),
                               x->dtype,
                               .result_type = node->outputs[0]->dtype,
                               .term = averages ? TERM_MEAN : TERM_PLAIN};
    reduction.result = gpu_operand(recipe, node->outputs[0]);
    gpu_reduce(recipe, reduction);
}

/// A global pool that is small now may be a reduction at the next size, so it is one already.
static bool is_general_reduction(const gpu_recipe* recipe, const tn_node* node) {
    return gpu_is_general(recipe) && !recipe->job->chain && !node->has_clamp &&
           node->pool->kind != TN_POOL_L2 && gpu_pool_is_global(node);
}

static tn_status require_small_window(const tn_node* node, tn_message* why) {
    const tn_pool_desc* desc = node->pool;
    const tn_tensor* x = node->inputs[0];
    if (tap_count(node) > MOST_TAPS) {
        return tn_decline(why, "the window has %lld elements; at most %d are supported",
                          (long long)tap_count(node), MOST_TAPS);
    }
    for (uint32_t axis = 0; axis < x->rank - 2; axis++) {
        const int64_t reach = x->dims[axis + 1] + desc->pad_before[axis] + desc->pad_after[axis] +
                              desc->overhang[axis];
        if (reach > INT32_MAX)
            return tn_decline(why, "the padded input is too large for 32-bit positions");
    }
    return TN_OK;
}

static struct pool_parameters parameters_of(const tn_node* node) {
    const tn_pool_desc* desc = node->pool;
    const tn_tensor* x = node->inputs[0];
    struct pool_parameters p = {.sizes = {1},
                                .places = {1},
                                .window = {1},
                                .channels = (int)tn_tensor_channels(x),
                                .count = (int)tn_tensor_count(x)};
    for (uint32_t axis = 0; axis < x->rank - 2; axis++) {
        const uint32_t at = axis + 5 - x->rank;
        p.sizes[at] = (int)x->dims[axis + 1];
        if (at < 2) p.places[at] = (int)node->outputs[0]->dims[axis + 1];
        p.window[at] = desc->window[axis];
        p.strides[at] = desc->strides[axis];
        p.dilations[at] = desc->dilations[axis];
        p.before[at] = desc->pad_before[axis];
        p.limits[at] = desc->count_padding ? p.sizes[at] + desc->pad_after[axis] : -1;
    }
    return p;
}

static int64_t column_count(const tn_tensor* y) {
    return y->dims[y->rank - 2];
}

static int64_t row_count(const tn_tensor* y) {
    return tn_dims_product(y, 0, y->rank - 2);
}

static void bind_input(gpu_recipe* recipe, const tn_node* node, gpu_launch* launch,
                       struct pool_parameters p) {
    launch->constants[POOL_TYPE] = node->inputs[0]->dtype;
    launch->constants[POOL_HAS_DEPTH] = node->op == TN_OP_POOL3D;
    launch->slots[IN0] = gpu_operand(recipe, node->inputs[0]);
    GPU_SET_PARAMETERS(launch, p);
}

tn_status gpu_supports_float_pool(const gpu_device* device, const tn_node* node, tn_message* why) {
    TN_TRY(gpu_require_floats(device, node, why));
    return require_small_window(node, why);
}

/// POOL_SQUARE. A global pool's window varies with the sizes.
static int32_t unrolled_side(const gpu_recipe* recipe, const tn_node* node) {
    const int32_t* window = node->pool->window;
    const bool unrolls = !gpu_is_cpu(recipe->device) && !gpu_is_general(recipe) &&
                         node->op == TN_OP_POOL2D && tn_tensor_count(node->inputs[0]) > 0;
    return unrolls && window[0] == window[1] && window[0] <= MOST_UNROLLED_SIDE ? window[0] : 0;
}

void gpu_write_float_pool(gpu_recipe* recipe, const tn_node* node) {
    if (is_general_reduction(recipe, node)) {
        gpu_write_global_pool(recipe, node);
        return;
    }
    const tn_tensor* y = node->outputs[0];
    const struct pool_parameters p = parameters_of(node);
    const uint32_t lanes = gpu_row_lanes(recipe, p.channels, p.count);
    gpu_launch* launch =
        gpu_add_launch(recipe, "pool", gpu_steps(p.channels, lanes), column_count(y), row_count(y));
    launch->width = lanes;
    launch->constants[POOL_SQUARE] = unrolled_side(recipe, node);
    launch->loose = !launch->constants[POOL_SQUARE];
    launch->constants[POOL_KIND] = node->pool->kind;
    launch->constants[POOL_ALIGNED] = gpu_is_multiple(recipe, p.channels, lanes);
    bind_input(recipe, node, launch, p);
    gpu_attach_epilogue(recipe, launch);
}

tn_status gpu_supports_integer_pool(const gpu_device* device, const tn_node* node,
                                    tn_message* why) {
    (void)device;
    const tn_dtype type = node->inputs[0]->dtype;
    TN_TRY(require_small_window(node, why));
    if (tn_dtype_is_float(type) || type == TN_I64)
        return tn_decline(why, "x is %s", tn_dtype_name(type));
    return require_codes_or_floats(node, why);
}

void gpu_write_integer_pool(gpu_recipe* recipe, const tn_node* node) {
    if (is_general_reduction(recipe, node)) {
        gpu_write_global_pool(recipe, node);
        return;
    }
    const tn_tensor* y = node->outputs[0];
    const int64_t pixel_bytes = tn_tensor_channels(y) * (int64_t)tn_dtype_size(y->dtype);
    const int64_t unit = gpu_unit_of(recipe, pixel_bytes);
    const tn_range range = tn_output_range(node);
    struct pool_parameters p = parameters_of(node);
    p.channels = (int)(pixel_bytes / unit);
    p.count = (int)((int64_t)tn_tensor_bytes(node->inputs[0]) / unit);
    p.limits[0] = (int)range.min;
    p.limits[1] = (int)range.max;
    gpu_launch* launch = gpu_add_unit_launch(recipe, "pool_codes", unit, 0, p.channels,
                                             column_count(y), row_count(y));
    bind_input(recipe, node, launch, p);
    launch->slots[OUT0] = gpu_operand(recipe, y);
}
