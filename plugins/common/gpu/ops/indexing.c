// The gathers and the scatter.

#include "general.h"
#include "kernels/indices.h"
#include "kernels/operations.h"
#include "units.h"

_Static_assert(OPERATION_REPLACE == TN_SCATTER_UPDATE && OPERATION_ADD == TN_SCATTER_ADD &&
                   OPERATION_SUB == TN_SCATTER_SUB && OPERATION_MUL == TN_SCATTER_MUL &&
                   OPERATION_MAX == TN_SCATTER_MAX && OPERATION_MIN == TN_SCATTER_MIN,
               "the kernel takes the descriptor's kind");

/// The parameters for tuples that run along `depth` axes of x from `first` on.
static struct indices_parameters slices_of(const tn_tensor* x, uint32_t first, uint32_t depth) {
    struct indices_parameters p = {.slices = (int)tn_dims_product(x, first, first + depth)};
    for (uint32_t i = 0; i < depth; i++) p.sizes[i] = (int)x->dims[first + i];
    return p;
}

static int64_t bytes_from(const tn_tensor* x, uint32_t axis) {
    return tn_dims_product(x, axis, x->rank) * (int64_t)tn_dtype_size(x->dtype);
}

static void bind_indices(gpu_recipe* recipe, const tn_node* node, uint32_t depth,
                         gpu_launch* launch) {
    launch->constants[INDEX_TYPE] = node->inputs[1]->dtype;
    launch->constants[INDEX_DEPTH] = (int32_t)depth;
    launch->slots[IN1] = gpu_operand(recipe, node->inputs[1]);
    launch->slots[OUT0] = gpu_operand(recipe, node->outputs[0]);
    launch->slots[OUT1] = gpu_fault_flag();
}

/// GATHER and GATHER_ND.
void gpu_write_gather(gpu_recipe* recipe, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const bool has_tuples = node->op == TN_OP_GATHER_ND;
    const uint32_t batch_dims = (uint32_t)node->gather->batch_dims;
    const uint32_t first = has_tuples ? batch_dims : (uint32_t)node->gather->axis;
    const uint32_t depth = has_tuples ? (uint32_t)tn_tensor_channels(indices) : 1;
    const int64_t tuples = tn_dims_product(indices, batch_dims, indices->rank - has_tuples);
    const int64_t slice_bytes = bytes_from(x, first + depth);
    const int64_t unit = gpu_unit_of(recipe, slice_bytes);
    struct indices_parameters p = slices_of(x, first, depth);
    p.slice_size = (int)(slice_bytes / unit);
    p.rows_per_batch = (int)tn_dims_product(x, batch_dims, first);
    gpu_launch* launch = gpu_add_unit_launch(recipe, "gather", unit, 0, p.slice_size, tuples,
                                             tn_dims_product(x, 0, first));
    launch->slots[IN0] = gpu_operand(recipe, x);
    bind_indices(recipe, node, depth, launch);
    GPU_SET_PARAMETERS(launch, p);
}

tn_status gpu_supports_scatter(const gpu_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const tn_tensor* x = node->inputs[0];
    const bool is_narrow_real = tn_is_quantized(x) || x->dtype == TN_F16 || x->dtype == TN_BF16;
    if (node->scatter->kind == TN_SCATTER_UPDATE || !is_narrow_real) return TN_OK;
    return tn_decline(why, "real values are combined in f32, and x is %s", tn_dtype_name(x->dtype));
}

/// How many work-items share the slices out among themselves: a power of two. Each reads every
/// tuple, so there are only as many as the device runs at once.
static int64_t owner_count(const gpu_device* device, const struct indices_parameters* p) {
    const int64_t wanted = gpu_is_cpu(device) ? 1 : 4096;
    int64_t owners = 1;
    while (owners < p->slices && owners * p->slice_size < wanted) owners *= 2;
    return owners;
}

void gpu_write_scatter(gpu_recipe* recipe, const tn_node* node) {
    static const tn_dtype unit_types[] = {[1] = TN_U8, [2] = TN_I16, [4] = TN_I32};
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const uint32_t depth = (uint32_t)tn_tensor_channels(indices);
    const int64_t tuples = tn_dims_product(indices, 0, indices->rank - 1);
    const int64_t slice_bytes = bytes_from(x, depth);
    const bool replaces = node->scatter->kind == TN_SCATTER_UPDATE;
    const int64_t unit = gpu_unit_of(recipe, slice_bytes);
    const tn_dtype type = replaces ? unit_types[unit] : x->dtype;
    struct indices_parameters p = slices_of(x, 0, depth);
    p.slice_size = (int)(replaces ? slice_bytes / unit : tn_dims_product(x, depth, x->rank));
    const int64_t owners = owner_count(recipe->device, &p);
    const int64_t per_launch = GPU_MOST_ITERATIONS / (depth + 2);
    gpu_write_copy(recipe, node);
    for (int64_t first = 0; first < tuples; first += per_launch) {
        p.first = (int)first;
        p.end = (int)(tuples - first < per_launch ? tuples : first + per_launch);
        gpu_launch* launch = gpu_add_launch(recipe, "scatter", p.slice_size, owners, 1);
        launch->loose = true;
        launch->constants[SCATTER_TYPE] = type;
        launch->constants[SCATTER_OPERATION] = node->scatter->kind;
        launch->slots[IN2] = gpu_operand(recipe, node->inputs[2]);
        bind_indices(recipe, node, depth, launch);
        GPU_SET_PARAMETERS(launch, p);
    }
}
