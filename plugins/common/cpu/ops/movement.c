// Ops that rearrange elements: each states its output as a strided view of its input.
#include <string.h>
#include <tenon/kit/kernels.h>

#include "copy.h"

typedef struct view_workload {
    cpu_workload base;
    const tn_node* node;
    cpu_copy copy;
} view_workload;

static cpu_strides dense_strides(const cpu_axes* axes, size_t unit) {
    cpu_strides strides = {{0}};
    for (uint32_t axis = axes->rank; axis-- > 0;) {
        strides.at[axis] = (ptrdiff_t)unit;
        unit *= axes->dims[axis];
    }
    return strides;
}

/// Output axis i is axis `order[i]` of an input that has the shape `source`.
static void view_transposed(cpu_copy* copy, const cpu_axes* source, const int32_t* order) {
    const cpu_strides strides = dense_strides(source, copy->unit);
    copy->axes.rank = source->rank;
    for (uint32_t axis = 0; axis < source->rank; axis++) {
        copy->axes.dims[axis] = source->dims[order[axis]];
        copy->strides[CPU_COPY_FROM].at[axis] = strides.at[order[axis]];
    }
}

static void view_shuffled(cpu_copy* copy, const tn_node* node) {
    const cpu_span span = cpu_span_of(node->inputs[0], node->shuffle->axis);
    const size_t groups = (size_t)node->shuffle->groups;
    const cpu_axes source = {4, {span.outer, groups, span.length / groups, span.inner}};
    view_transposed(copy, &source, (const int32_t[]){0, 2, 1, 3});
}

static void view_depth_to_space(cpu_copy* copy, const tn_node* node) {
    const cpu_axes x = cpu_axes_of(node->inputs[0]);
    const size_t block = (size_t)node->depth->block;
    const size_t channels = (size_t)node->outputs[0]->dims[3];
    if (node->depth->channels_outermost) {
        const cpu_axes source = {5, {x.dims[0] * x.dims[1], x.dims[2], channels, block, block}};
        view_transposed(copy, &source, (const int32_t[]){0, 3, 1, 4, 2});
    } else {
        const cpu_axes source = {4, {x.dims[0] * x.dims[1], x.dims[2], block, block * channels}};
        view_transposed(copy, &source, (const int32_t[]){0, 2, 1, 3});
    }
}

static void view_space_to_depth(cpu_copy* copy, const tn_node* node) {
    const cpu_axes y = cpu_axes_of(node->outputs[0]);
    const size_t block = (size_t)node->depth->block;
    const size_t channels = (size_t)node->inputs[0]->dims[3];
    const cpu_axes source = {5, {y.dims[0] * y.dims[1], block, y.dims[2], block, channels}};
    view_transposed(copy, &source,
                    node->depth->channels_outermost ? (const int32_t[]){0, 2, 4, 1, 3}
                                                    : (const int32_t[]){0, 2, 1, 3, 4});
}

static void view_slice(cpu_copy* copy, const tn_slice_desc* slice) {
    for (uint32_t axis = 0; axis < copy->axes.rank; axis++) {
        ptrdiff_t* stride = &copy->strides[CPU_COPY_FROM].at[axis];
        if (slice->size[axis] > 0) copy->start += slice->begin[axis] * *stride;
        // The step of an axis that is never stepped along may be of any size.
        if (slice->size[axis] > 1) *stride *= slice->step[axis];
    }
}

static void view_permuted(cpu_copy* copy, const cpu_axes* source, const int32_t* places) {
    int32_t order[TN_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < source->rank; axis++) order[places[axis]] = (int32_t)axis;
    view_transposed(copy, source, order);
}

static void view_reversed(cpu_copy* copy, uint32_t axes) {
    for (uint32_t axis = 0; axis < copy->axes.rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        ptrdiff_t* stride = &copy->strides[CPU_COPY_FROM].at[axis];
        copy->start += ((ptrdiff_t)copy->axes.dims[axis] - 1) * *stride;
        *stride = -*stride;
    }
}

/// Each axis that is repeated gets another before it, along which the source stands still.
static void view_tiled(cpu_copy* copy, const cpu_axes* source, const int64_t* repeats) {
    const cpu_strides strides = dense_strides(source, copy->unit);
    uint32_t rank = 0;
    for (uint32_t axis = 0; axis < source->rank; axis++) {
        if (repeats[axis] != 1) {
            copy->axes.dims[rank] = (size_t)repeats[axis];
            copy->strides[CPU_COPY_FROM].at[rank++] = 0;
        }
        if (source->dims[axis] == 1) continue;
        copy->axes.dims[rank] = source->dims[axis];
        copy->strides[CPU_COPY_FROM].at[rank++] = strides.at[axis];
    }
    copy->axes.rank = rank;
}

static tn_status tile_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const tn_tensor* x = node->inputs[0];
    uint32_t axes = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        axes += (x->dims[axis] != 1) + (node->shape->dims[axis] != 1);
    }
    return axes < CPU_MAX_AXES ? TN_OK : tn_decline(why, "too many axes are repeated");
}

static tn_status view_execute(const tn_workload* workload, const tn_execution* execution,
                              tn_message* why) {
    (void)why;
    cpu_copy_run(&((const view_workload*)workload)->copy, execution, execution->inputs[0]->data,
                 execution->outputs[0]->data);
    return TN_OK;
}

static tn_status view_plan(tn_workload* workload, tn_message* why) {
    view_workload* self = (view_workload*)workload;
    const tn_node* node = self->node;
    if (node->op == TN_OP_TILE) TN_TRY(tile_supports(self->base.device, node, why));
    const tn_tensor* x = node->inputs[0];
    const cpu_axes source = cpu_axes_of(x);
    cpu_copy* copy = &self->copy;
    copy->unit = tn_dtype_size(x->dtype);
    copy->start = 0;
    copy->axes = cpu_axes_of(node->outputs[0]);
    copy->strides[CPU_COPY_FROM] = node->op == TN_OP_FILL
                                       ? (cpu_strides){{0}}
                                       : cpu_strides_of(x, tn_tensor_channels(x), copy->axes.rank);
    switch (node->op) {
        case TN_OP_TRANSPOSE: view_transposed(copy, &source, node->transpose->axes); break;
        case TN_OP_PERMUTE: view_permuted(copy, &source, node->transpose->axes); break;
        case TN_OP_REVERSE: view_reversed(copy, node->reverse->axes); break;
        case TN_OP_TILE: view_tiled(copy, &source, node->shape->dims); break;
        case TN_OP_SLICE: view_slice(copy, node->slice); break;
        case TN_OP_CHANNEL_SHUFFLE: view_shuffled(copy, node); break;
        case TN_OP_DEPTH_TO_SPACE: view_depth_to_space(copy, node); break;
        case TN_OP_SPACE_TO_DEPTH: view_space_to_depth(copy, node); break;
        default: break;
    }
    copy->strides[CPU_COPY_TO] = dense_strides(&copy->axes, copy->unit);
    cpu_copy_plan(copy, self->base.kernels);
    self->base.name = copy->transpose ? "transpose" : "copy";
    self->base.requirements.in_place_inputs = cpu_copy_works_in_place(copy);
    return TN_OK;
}

static tn_status view_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(view_execute, .resize = view_plan);
    view_workload* self = cpu_workload_new(device, &vtable, sizeof *self, NULL, out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static tn_status reshape_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    memmove(execution->outputs[0]->data, execution->inputs[0]->data,
            tn_tensor_bytes(node->outputs[0]));
    return TN_OK;
}

static const tn_kit_op ops[] = {
    {TN_OP_RESHAPE, .run = reshape_run, .flags = TN_KIT_ELIDABLE},
    {TN_OP_CHECK, .run = tn_kit_check},
    {TN_OP_DEBUG, .run = tn_kit_debug},
    {TN_OP_RANGE, .run = tn_kit_range},
    {TN_OP_PERMUTE, .create = view_create},
    {TN_OP_REVERSE, .create = view_create},
    {TN_OP_TILE, tile_supports, .create = view_create},
    {TN_OP_FILL, .create = view_create},
    {TN_OP_TRANSPOSE, .create = view_create},
    {TN_OP_SLICE, .create = view_create},
    {TN_OP_BROADCAST_TO, .create = view_create},
    {TN_OP_CHANNEL_SHUFFLE, .create = view_create},
    {TN_OP_DEPTH_TO_SPACE, .create = view_create},
    {TN_OP_SPACE_TO_DEPTH, .create = view_create},
};
const cpu_op_table cpu_movement_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
