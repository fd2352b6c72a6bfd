// Pads row by row. A row is the last axis that has padding, of blocks of all the axes after it.
#include <string.h>

#include "copy.h"

typedef struct pad_workload {
    cpu_workload base;
    const tn_node* node;
    int32_t mode;
    bool has_value;
    size_t element_size;
    int64_t zero;                 ///< The default value, in its first bytes.
    size_t unit;                  ///< The bytes of a block.
    cpu_axes axes;                ///< The output's. The last is the row.
    int64_t sizes[CPU_MAX_AXES];  ///< The input's.
    int64_t before[CPU_MAX_AXES];
} pad_workload;

typedef struct pad_job {
    const pad_workload* self;
    const char* x;
    char* y;
    int64_t value;
} pad_job;

/// The input index that output `index` shows along `axis`; -1 for the constant.
static int64_t source_of(const pad_workload* self, uint32_t axis, size_t index) {
    return tn_padded_source(self->mode, (int64_t)index - self->before[axis], self->sizes[axis]);
}

/// Writes the blocks of a row from `begin` to `end - 1`, which are all padding.
static void pad_blocks(const pad_job* job, const char* x, size_t begin, size_t end, char* y) {
    const pad_workload* self = job->self;
    if (begin == end) return;
    if (self->mode != TN_PAD_CONSTANT) {
        for (size_t i = begin; i < end; i++) {
            const size_t source = (size_t)source_of(self, self->axes.rank - 1, i);
            memcpy(y + i * self->unit, x + source * self->unit, self->unit);
        }
    } else if (job->value == 0 || self->element_size == 1) {
        memset(y + begin * self->unit, (uint8_t)job->value, (end - begin) * self->unit);
    } else {
        cpu_copy_blocks((end - begin) * self->unit / self->element_size, self->element_size,
                        (const char*)&job->value, 0, y + begin * self->unit,
                        (ptrdiff_t)self->element_size);
    }
}

static void pad_rows(const void* user, size_t begin, size_t end, uint32_t thread) {
    (void)thread;
    const pad_job* job = user;
    const pad_workload* self = job->self;
    const uint32_t last = self->axes.rank - 1;
    const size_t length = self->axes.dims[last];
    const size_t before = (size_t)self->before[last];
    const size_t size = (size_t)self->sizes[last];
    for (size_t row = begin; row < end; row++) {
        size_t at[CPU_MAX_AXES];
        cpu_axes_locate(&self->axes, last, row, at);
        int64_t source = size ? 0 : -1;
        for (uint32_t axis = 0; axis < last && source >= 0; axis++) {
            const int64_t index = source_of(self, axis, at[axis]);
            source = index < 0 ? -1 : source * self->sizes[axis] + index;
        }
        char* y = job->y + row * length * self->unit;
        if (source < 0) {
            pad_blocks(job, job->x, 0, length, y);
            continue;
        }
        const char* x = job->x + (size_t)source * size * self->unit;
        pad_blocks(job, x, 0, before, y);
        memcpy(y + before * self->unit, x, size * self->unit);
        pad_blocks(job, x, before + size, length, y);
    }
}

static tn_status pad_execute(const tn_workload* workload, const tn_execution* execution,
                             tn_message* why) {
    (void)why;
    const pad_workload* self = (const pad_workload*)workload;
    pad_job job = {self, execution->inputs[0]->data, execution->outputs[0]->data, self->zero};
    if (self->has_value) memcpy(&job.value, execution->inputs[1]->data, self->element_size);
    const uint32_t last = self->axes.rank - 1;
    cpu_parallel(execution, cpu_axes_count(&self->axes, last),
                 self->axes.dims[last] * self->unit / 16 + 20, pad_rows, &job);
    return TN_OK;
}

/// Neighbouring axes without padding become one, and those at the end become the block.
static void merge_axes(pad_workload* self, const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    size_t run = 1;
    self->axes.rank = 0;
    memset(self->before, 0, sizeof self->before);
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        if (node->outputs[0]->dims[axis] == x->dims[axis]) {
            run *= (size_t)x->dims[axis];
            continue;
        }
        if (run != 1) {
            self->sizes[self->axes.rank] = (int64_t)run;
            self->axes.dims[self->axes.rank++] = run;
        }
        self->sizes[self->axes.rank] = x->dims[axis];
        self->before[self->axes.rank] = node->pad->before[axis];
        self->axes.dims[self->axes.rank++] = (size_t)node->outputs[0]->dims[axis];
        run = 1;
    }
    self->unit = run * self->element_size;
    if (self->axes.rank > 0) return;
    self->axes = (cpu_axes){1, {1}};
    self->sizes[0] = 1;
}

static tn_status pad_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (node->pad->mode == TN_PAD_CONSTANT && !tn_node_input(node, 1) &&
        node->inputs[0]->channel_zero_points) {
        return tn_decline(why, "padding with a zero point per channel");
    }
    return TN_OK;
}

static tn_status pad_plan(tn_workload* workload, tn_message* why) {
    (void)why;
    pad_workload* self = (pad_workload*)workload;
    const tn_node* node = self->node;
    const tn_tensor* x = node->inputs[0];
    self->mode = node->pad->mode;
    self->has_value = tn_node_input(node, 1) != NULL;
    self->element_size = tn_dtype_size(x->dtype);
    // Both instruction sets are little-endian, so a value's first bytes are its low ones.
    memcpy(&self->zero, &(int64_t){x->zero_point}, self->element_size);
    merge_axes(self, node);
    return TN_OK;
}

static tn_status pad_create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                            tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(pad_execute, .resize = pad_plan);
    pad_workload* self = cpu_workload_new(device, &vtable, sizeof *self, "pad", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {
    {TN_OP_PAD, pad_supports, .create = pad_create},
};
const cpu_op_table cpu_pad_ops = {ops, TN_COUNT(ops), .takes_rare_types = true};
