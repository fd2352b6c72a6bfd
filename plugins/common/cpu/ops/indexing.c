// Gather and scatter.
#include "ops/indexing.h"

#include <string.h>

#include "axes.h"
#include "elementwise/program.h"
#include "scalar/cache.h"

CPU_INLINE tn_status check_index(int64_t index, int64_t size, tn_message* why) {
    if (index >= -size && index < size) return TN_OK;
    return tn_fail(why, TN_INVALID, "index %lld is outside an axis of size %lld", (long long)index,
                   (long long)size);
}

tn_status cpu_check_indices(const tn_tensor* indices, const void* data, size_t size,
                            tn_message* why) {
    const size_t count = (size_t)tn_tensor_count(indices);
    for (size_t i = 0; i < count; i++) {
        TN_TRY(check_index(tn_get_integer(indices->dtype, data, i), (int64_t)size, why));
    }
    return TN_OK;
}

typedef struct gather_job {
    const char* x;
    const void* indices;
    char* y;
    tn_dtype index_type;
    size_t length;        ///< Of x's axis.
    size_t picks;         ///< Indices per batch.
    size_t batch_slices;  ///< Positions between the batch axes and the axis.
    size_t unit;
} gather_job;

CPU_INLINE void gather_slice(const gather_job* job, size_t slice, size_t begin, size_t end,
                             size_t unit) {
    const size_t first_index = slice / job->batch_slices * job->picks;
    const char* x = job->x + slice * job->length * unit;
    char* y = job->y + slice * job->picks * unit;
    for (size_t pick = begin; pick < end; pick++) {
        const int64_t index = tn_get_integer(job->index_type, job->indices, first_index + pick);
        memcpy(y + pick * unit, x + cpu_from_start(index, job->length) * unit, unit);
    }
}

static void gather_range(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const gather_job job = *(const gather_job*)user;
    for (size_t slice = begin / job.picks; slice * job.picks < end; slice++) {
        const size_t first = cpu_max(begin, slice * job.picks) - slice * job.picks;
        const size_t stop = cpu_min(end - slice * job.picks, job.picks);
        // With a constant size, the copy is one move.
        switch (job.unit) {
            case 2: gather_slice(&job, slice, first, stop, 2); break;
            case 4: gather_slice(&job, slice, first, stop, 4); break;
            case 8: gather_slice(&job, slice, first, stop, 8); break;
            default: gather_slice(&job, slice, first, stop, job.unit);
        }
    }
}

static tn_status gather_run(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const uint32_t batch_dims = (uint32_t)node->gather->batch_dims;
    const cpu_span span = cpu_span_of(x, node->gather->axis);
    const gather_job job = {
        .x = execution->inputs[0]->data,
        .indices = execution->inputs[1]->data,
        .y = execution->outputs[0]->data,
        .index_type = indices->dtype,
        .length = span.length,
        .picks = (size_t)tn_dims_product(indices, batch_dims, indices->rank),
        .batch_slices = (size_t)tn_dims_product(x, batch_dims, (uint32_t)node->gather->axis),
        .unit = span.inner * tn_dtype_size(x->dtype),
    };
    TN_TRY(cpu_check_indices(indices, job.indices, span.length, why));
    cpu_parallel(execution, span.outer * job.picks, job.unit / 16 + 4, gather_range, &job);
    return TN_OK;
}

typedef struct scatter_workload {
    cpu_workload base;
    const tn_node* node;
    cpu_map* combine;  ///< NULL for a plain update.
    cpu_map_params params;
} scatter_workload;

/// The slice of x that the index tuple at `tuple` names, along the axes from `first` on. `slice` is
/// its position along those before.
CPU_INLINE tn_status find_slice(const tn_node* node, const void* indices, size_t tuple,
                                uint32_t first, size_t slice, size_t* out_slice, tn_message* why) {
    const size_t depth = (size_t)tn_tensor_channels(node->inputs[1]);
    for (size_t axis = 0; axis < depth; axis++) {
        const int64_t size = node->inputs[0]->dims[first + axis];
        const int64_t index = tn_get_integer(node->inputs[1]->dtype, indices, tuple * depth + axis);
        TN_TRY(check_index(index, size, why));
        slice = slice * (size_t)size + cpu_from_start(index, (size_t)size);
    }
    *out_slice = slice;
    return TN_OK;
}

/// Many indices name single elements, for which a call would cost more than the copy.
CPU_INLINE void copy_slice(char* to, const char* from, size_t bytes) {
    if (bytes == sizeof(float)) {
        memcpy(to, from, sizeof(float));
    } else {
        memcpy(to, from, bytes);
    }
}

static tn_status gather_nd_run(const tn_node* node, const tn_execution* execution,
                               tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const uint32_t first = (uint32_t)node->gather->batch_dims;
    const uint32_t end = first + (uint32_t)tn_tensor_channels(indices);
    const size_t tuples = (size_t)tn_dims_product(indices, 0, indices->rank - 1);
    const size_t per_batch = (size_t)tn_dims_product(indices, first, indices->rank - 1);
    const size_t unit = (size_t)tn_dims_product(x, end, x->rank) * tn_dtype_size(x->dtype);
    for (size_t tuple = 0; tuple < tuples; tuple++) {
        size_t slice = 0;
        TN_TRY(find_slice(node, execution->inputs[1]->data, tuple, first,
                          first ? tuple / per_batch : 0, &slice, why));
        copy_slice((char*)execution->outputs[0]->data + tuple * unit,
                   (const char*)execution->inputs[0]->data + slice * unit, unit);
    }
    return TN_OK;
}

static tn_status gather_elements_run(const tn_node* node, const tn_execution* execution,
                                     tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* indices = node->inputs[1];
    const uint32_t axis = (uint32_t)node->gather->axis;
    const uint32_t last = x->rank - 1;
    const size_t unit = tn_dtype_size(x->dtype);
    const cpu_axes axes = cpu_axes_of(indices);
    cpu_strides strides = cpu_strides_of(x, x->dims[last], x->rank);
    const size_t step = (size_t)strides.at[axis];
    strides.at[axis] = 0;
    const size_t rows = cpu_axes_count(&axes, last);
    for (size_t row = 0, next = 0; row < rows; row++) {
        size_t at[CPU_MAX_AXES] = {0};
        cpu_axes_locate(&axes, last, row, at);
        size_t offset = (size_t)cpu_strides_offset(&strides, last, at);
        for (size_t i = 0; i < axes.dims[last]; i++, next++, offset += (size_t)strides.at[last]) {
            const int64_t index = tn_get_integer(indices->dtype, execution->inputs[1]->data, next);
            TN_TRY(check_index(index, x->dims[axis], why));
            const char* from = (const char*)execution->inputs[0]->data + offset +
                               cpu_from_start(index, (size_t)x->dims[axis]) * step;
            char* to = (char*)execution->outputs[0]->data + next * unit;
            if (unit == sizeof(float)) {
                memcpy(to, from, sizeof(float));
            } else {
                memcpy(to, from, unit);
            }
        }
    }
    return TN_OK;
}

static tn_status scatter_execute(const tn_workload* workload, const tn_execution* execution,
                                 tn_message* why) {
    const scatter_workload* self = (const scatter_workload*)workload;
    const tn_tensor* x = self->node->inputs[0];
    const tn_tensor* indices = self->node->inputs[1];
    const size_t tuples = (size_t)tn_dims_product(indices, 0, indices->rank - 1);
    const size_t count = (size_t)tn_dims_product(x, (uint32_t)tn_tensor_channels(indices), x->rank);
    const size_t unit = count * tn_dtype_size(x->dtype);
    char* y = execution->outputs[0]->data;
    if (y != execution->inputs[0]->data) memcpy(y, execution->inputs[0]->data, tn_tensor_bytes(x));
    for (size_t tuple = 0; tuple < tuples; tuple++) {
        size_t slice = 0;
        TN_TRY(find_slice(self->node, execution->inputs[1]->data, tuple, 0, 0, &slice, why));
        const char* update = (const char*)execution->inputs[2]->data + tuple * unit;
        char* target = y + slice * unit;
        if (self->combine) {
            self->combine(&(cpu_map_tile){1, count, {{target}, {update}}, target}, &self->params);
        } else {
            copy_slice(target, update, unit);
        }
    }
    return TN_OK;
}

static tn_status scatter_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const int32_t kind = node->scatter->kind;
    if (kind == TN_SCATTER_UPDATE) return TN_OK;
    return cpu_require_plain(node->inputs[0], kind == TN_SCATTER_MAX || kind == TN_SCATTER_MIN,
                             why);
}

static tn_status scatter_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(scatter_execute, .resize = cpu_nothing_to_plan);
    static const int32_t binary_kinds[] = {
        [TN_SCATTER_ADD] = TN_BINARY_ADD, [TN_SCATTER_SUB] = TN_BINARY_SUB,
        [TN_SCATTER_MUL] = TN_BINARY_MUL, [TN_SCATTER_MAX] = TN_BINARY_MAX,
        [TN_SCATTER_MIN] = TN_BINARY_MIN,
    };
    scatter_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "scatter", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    // Updates that are x itself would change while they are read.
    self->base.requirements.in_place_inputs =
        node->inputs[0]->id != node->inputs[1]->id && node->inputs[0]->id != node->inputs[2]->id;
    if (node->scatter->kind != TN_SCATTER_UPDATE) {
        self->combine = cpu_binary_map(self->base.kernels->maps, binary_kinds[node->scatter->kind],
                                       node->inputs[0]->dtype, &self->params);
    }
    return TN_OK;
}

static const tn_kit_op ops[] = {
    {TN_OP_GATHER, .run = gather_run},
    {TN_OP_GATHER_ND, .run = gather_nd_run},
    {TN_OP_GATHER_ELEMENTS, .run = gather_elements_run},
    {TN_OP_SCATTER_ND, scatter_supports, .create = scatter_create},
    {TN_OP_CACHE_UPDATE, .create = tn_scalar_cache_update_create},
};
const cpu_op_table cpu_indexing_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
