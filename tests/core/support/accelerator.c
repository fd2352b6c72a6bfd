#include "accelerator.h"

#include <stdlib.h>
#include <tenon/kit.h>

enum { IMPORT, REJECT, GROUP, CYCLE, FAIL, LIE, OPTION_COUNT };
enum { LONGEST_QUEUE = 512 };

typedef struct device {
    tn_device base;
    int64_t options[OPTION_COUNT];
} device;

/// The device works on `bytes`. Imported memory reaches them only through UNMAP and MAP.
struct tn_buffer {
    tn_import imported;
    uint8_t bytes[];
};

struct tn_queue {
    const device* owner;
    size_t count;
    const struct workload* workloads[LONGEST_QUEUE];
    tn_execution executions[LONGEST_QUEUE];
};

typedef struct workload {
    tn_kit_workload base;
    const tn_node* node;
    const tn_graph* group;
    tn_transfer transfer;
    size_t bytes;
} workload;

static const int64_t* options_of(const tn_device* base) {
    return ((const device*)base)->options;
}

static void* on_device(const tn_binding* binding) {
    if (binding->data || binding->offset % 256) abort();
    return binding->buffer->bytes + binding->offset;
}

static void compute(const tn_node* node, const float* a, const float* b, float* y) {
    for (int64_t i = 0; i < tn_tensor_count(node->outputs[0]); i++) y[i] = b ? a[i] + b[i] : -a[i];
}

static void run_group(const tn_graph* group, const tn_execution* execution) {
    float** values = calloc(group->tensor_id_limit, sizeof *values);
    for (uint32_t i = 0; i < group->input_count; i++) {
        values[group->inputs[i]->id] = on_device(execution->inputs[i]);
    }
    for (uint32_t i = 0; i < group->node_count; i++) {
        const tn_node* node = group->nodes[i];
        float* y = values[node->outputs[0]->id] = malloc(tn_tensor_bytes(node->outputs[0]) + 1);
        compute(node, values[node->inputs[0]->id],
                node->input_count > 1 ? values[node->inputs[1]->id] : NULL, y);
    }
    for (uint32_t i = 0; i < group->output_count; i++) {
        const tn_tensor* output = group->outputs[i];
        if (!values[output->id]) abort();
        memcpy(on_device(execution->outputs[i]), values[output->id], tn_tensor_bytes(output));
    }
    for (uint32_t i = 0; i < group->node_count; i++) free(values[group->nodes[i]->outputs[0]->id]);
    free(values);
}

static void run_transfer(const workload* self, const tn_execution* execution) {
    const tn_binding* from = execution->inputs[0];
    if (self->transfer == TN_TRANSFER_UPLOAD) {
        memcpy(on_device(execution->outputs[0]), from->data, self->bytes);
    } else if (self->transfer == TN_TRANSFER_DOWNLOAD) {
        memcpy(execution->outputs[0]->data, on_device(from), self->bytes);
    } else if (self->transfer == TN_TRANSFER_UNMAP) {
        memcpy(on_device(from), (uint8_t*)from->buffer->imported.data + from->offset, self->bytes);
    } else {
        memcpy((uint8_t*)from->buffer->imported.data + from->offset, on_device(from), self->bytes);
    }
}

int accelerator_failing_waits;

static tn_status wait_for(tn_queue* queue, tn_fence fence, tn_message* why) {
    for (size_t i = 0; i < fence; i++) {
        const workload* self = queue->workloads[i];
        const tn_execution* execution = &queue->executions[i];
        if (self->transfer) {
            run_transfer(self, execution);
        } else if (self->group) {
            run_group(self->group, execution);
        } else {
            compute(self->node, on_device(execution->inputs[0]),
                    execution->input_count > 1 ? on_device(execution->inputs[1]) : NULL,
                    on_device(execution->outputs[0]));
        }
    }
    queue->count = 0;
    const bool fails = accelerator_failing_waits > 0 && accelerator_failing_waits--;
    return fails || queue->owner->options[FAIL] ? tn_fail(why, TN_DEVICE_ERROR, "it overheated")
                                                : TN_OK;
}

static tn_status submit(tn_queue* queue, tn_fence* out_fence, tn_message* why) {
    (void)why;
    *out_fence = queue->count;
    return TN_OK;
}

static tn_status enqueue(const tn_workload* base, const tn_execution* execution, tn_message* why) {
    tn_queue* queue = execution->queue;
    if (queue->count == LONGEST_QUEUE) return tn_fail(why, TN_DEVICE_ERROR, "the queue is full");
    queue->workloads[queue->count] = (const workload*)base;
    queue->executions[queue->count++] = *execution;
    return TN_OK;
}

static tn_status create(tn_device* base, workload like, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = {sizeof vtable, enqueue, tn_kit_workload_destroy};
    if (options_of(base)[LIE]) return tn_decline(why, "not today");
    workload* self = tn_kit_workload_new(base, &vtable, sizeof *self, why);
    if (!self) return TN_NO_MEMORY;
    like.base = self->base;
    *self = like;
    *out_workload = &self->base.base;
    return TN_OK;
}

static tn_status create_node(tn_device* base, const tn_node* node, tn_workload** out_workload,
                             tn_message* why) {
    return create(base, (workload){.node = node}, out_workload, why);
}

static tn_status create_group(tn_device* base, const tn_graph* group, tn_workload** out_workload,
                              tn_message* why) {
    return create(base, (workload){.group = group}, out_workload, why);
}

static tn_status create_transfer(tn_device* base, tn_transfer kind, const tn_tensor* tensor,
                                 tn_workload** out_workload, tn_message* why) {
    const workload like = {.transfer = kind, .bytes = tn_tensor_bytes(tensor)};
    return create(base, like, out_workload, why);
}

static tn_status supports(tn_device* base, const tn_node* node, tn_message* why) {
    (void)base;
    const bool negates = node->op == TN_OP_UNARY && node->unary->kind == TN_UNARY_NEG;
    const bool adds = node->op == TN_OP_BINARY && node->binary->kind == TN_BINARY_ADD &&
                      tn_same_shape(node->inputs[0], node->inputs[1]);
    if (node->has_clamp || (!negates && !adds)) return tn_decline(why, "it only negates and adds");
    return tn_kit_require_type(node, TN_F32, why);
}

static tn_status group_nodes(tn_device* base, const tn_graph* partition, int32_t* groups,
                             tn_message* why) {
    const int64_t* options = options_of(base);
    if (options[REJECT]) tn_decline(why, "no room for a binary op");
    for (uint32_t i = 0; i < partition->node_count; i++) {
        const bool is_end = i == 0 || i == partition->node_count - 1;
        if (options[GROUP] || (options[CYCLE] && is_end)) groups[i] = 0;
        if (options[REJECT] && partition->nodes[i]->op == TN_OP_BINARY) groups[i] = TN_GROUP_REJECT;
    }
    return TN_OK;
}

static tn_status allocate_buffer(tn_device* base, size_t bytes, tn_buffer** out_buffer,
                                 tn_message* why) {
    *out_buffer = base->host->allocate(base->host, sizeof **out_buffer + bytes);
    if (*out_buffer) return TN_OK;
    tn_fail(why, TN_NO_MEMORY, "out of memory on the device");
    return TN_NO_MEMORY;
}

static tn_status import_buffer(tn_device* base, const tn_import* memory, tn_buffer** out_buffer,
                               tn_message* why) {
    TN_TRY(allocate_buffer(base, memory->bytes, out_buffer, why));
    (*out_buffer)->imported = *memory;
    return TN_OK;
}

static void release_buffer(tn_device* base, tn_buffer* buffer) {
    if (buffer->imported.release) buffer->imported.release(buffer->imported.user);
    base->host->release(base->host, buffer);
}

static bool can_import(tn_device* base) {
    return options_of(base)[IMPORT];
}

static tn_status create_queue(tn_device* base, tn_queue** out_queue, tn_message* why) {
    *out_queue = base->host->allocate(base->host, sizeof **out_queue);
    if (!*out_queue) return tn_fail(why, TN_NO_MEMORY, "out of memory for a queue");
    (*out_queue)->owner = (const device*)base;
    return TN_OK;
}

static void destroy_queue(tn_device* base, tn_queue* queue) {
    if (queue->count) abort();
    base->host->release(base->host, queue);
}

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    static const char* const keys[] = {"import", "reject", "group", "cycle", "fail", "lie"};
    (void)index;
    device opened = {{host}};
    for (int i = 0; i < OPTION_COUNT; i++) {
        TN_TRY(tn_kit_option_integer(host, keys[i], 0, 1, &opened.options[i], why));
    }
    device* self = host->allocate(host, sizeof *self);
    if (!self) return tn_fail(why, TN_NO_MEMORY, "out of memory for a device");
    *self = opened;
    *out_device = &self->base;
    return TN_OK;
}

static void close_device(tn_device* base) {
    base->host->release(base->host, base);
}

static const void* extension(const char* id) {
    static const tn_memory_extension memory = {sizeof memory,   allocate_buffer, release_buffer,
                                               create_transfer, can_import,      import_buffer};
    static const tn_queue_extension queue = {sizeof queue, create_queue, destroy_queue, submit,
                                             wait_for};
    static const tn_grouping_extension grouping = {sizeof grouping, group_nodes, create_group};
    if (strcmp(id, TN_EXTENSION_MEMORY) == 0) return &memory;
    if (strcmp(id, TN_EXTENSION_QUEUE) == 0) return &queue;
    return strcmp(id, TN_EXTENSION_GROUPING) == 0 ? &grouping : NULL;
}

const tn_plugin accelerator_plugin = {
    TN_PLUGIN_HEADER,
    .id = "accelerator",
    .rank = 500,
    .open_device = open_device,
    .close_device = close_device,
    .supports = supports,
    .create_workload = create_node,
    .extension = extension,
};
