/// A graph is its structs as they are, each followed by what it points to. The reader makes one
/// copy of it all, and mends the pointers in place. Tensors come first, and are then named by id.
#include "wire/graphs.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/// Constants are as aligned, and have as much room behind them, as the core's own.
enum { CONSTANT_ALIGNMENT = 64, OVER_READ = 128 };
#define NO_TENSOR UINTPTR_MAX
#define NOT_SHARED UINT64_MAX

typedef struct encoder {
    packet* message;
    bool for_factory;
    size_t constant_bytes;
    int error;
} encoder;

static void write_fully(encoder* e, const uint8_t* data, size_t size, size_t offset) {
    while (size && !e->error) {
        const ssize_t done = pwrite(e->message->fd, data, size, (off_t)offset);
        if (done < 0 && errno != EINTR) e->error = errno;
        if (done < 0) continue;
        data += done;
        offset += (size_t)done;
        size -= (size_t)done;
    }
}

/// Returns the constant's offset in the shared memory.
static uint64_t share_constant(encoder* e, const tn_tensor* tensor) {
    static const uint8_t slack[OVER_READ];
    if (e->message->fd < 0) e->message->fd = memfd_create("tenon-constants", MFD_CLOEXEC);
    if (e->message->fd < 0) e->error = errno;
    const size_t offset = e->constant_bytes + (-e->constant_bytes % CONSTANT_ALIGNMENT);
    const size_t bytes = tn_tensor_bytes(tensor);
    write_fully(e, tensor->data, bytes, offset);
    write_fully(e, slack, sizeof slack, offset + bytes);
    e->constant_bytes = offset + bytes + sizeof slack;
    return offset;
}

static void put_parts(packet* message, const tn_tensor* tensor, const void* data) {
    const size_t channels = tensor->channel_scales ? (size_t)tensor->dims[tensor->channel_axis] : 0;
    packet_put(message, tensor, sizeof *tensor);
    packet_put_text(message, tensor->name);
    packet_put_blob(message, tensor->channel_scales, channels * sizeof(float));
    packet_put_blob(message, tensor->channel_zero_points, channels * sizeof(int32_t));
    packet_put_blob(message, data, tn_tensor_bytes(tensor));
}

void wire_put_tensor(packet* message, const tn_tensor* tensor) {
    put_parts(message, tensor, tensor->data);
}

static bool is_small(const tn_tensor* tensor) {
    return tn_tensor_count(tensor) <= TN_SMALL_CONSTANT;
}

static void put_tensor(encoder* e, const tn_tensor* tensor) {
    const bool is_shared = tensor->data && !is_small(tensor) && e->for_factory;
    put_parts(e->message, tensor, is_small(tensor) ? tensor->data : NULL);
    packet_put_number(e->message, is_shared ? share_constant(e, tensor) : NOT_SHARED);
}

/// Room for the reader's array of pointers.
static void put_table(packet* message, size_t count) {
    void* table = packet_extend(message, count * sizeof(void*));
    if (table) memset(table, 0, count * sizeof(void*));
}

static void put_ids(packet* message, const tn_tensor* const* tensors, uint32_t count) {
    uintptr_t* ids = packet_extend(message, count * sizeof *ids);
    for (uint32_t i = 0; ids && i < count; i++) ids[i] = tensors[i] ? tensors[i]->id : NO_TENSOR;
}

static void put_custom(packet* message, const tn_custom_desc* desc) {
    packet_put_text(message, desc->name);
    put_table(message, desc->attribute_count);
    for (uint32_t i = 0; i < desc->attribute_count; i++) {
        const tn_attribute* attribute = desc->attributes[i];
        const size_t terminator = attribute->type == TN_ATTRIBUTE_BYTES;
        packet_put(message, attribute, sizeof *attribute);
        packet_put_text(message, attribute->name);
        packet_put_blob(message, attribute->values,
                        attribute->count * tn_attribute_size(attribute->type) + terminator);
    }
}

static void put_node(packet* message, const tn_node* node) {
    packet_put(message, node, sizeof *node);
    packet_put_text(message, node->op_name);
    packet_put_text(message, node->name);
    packet_put_blob(message, node->desc, node->desc ? *(const uint32_t*)node->desc : 0);
    if (node->op == TN_OP_CUSTOM && node->custom) put_custom(message, node->custom);
    packet_put_blob(message, node->multipliers, node->multiplier_count * sizeof(double));
    put_ids(message, node->inputs, node->input_count);
    put_ids(message, node->outputs, node->output_count);
}

static void put_tensors(encoder* e, const tn_graph* graph) {
    size_t count = 0;
    for (uint32_t i = 0; i < graph->input_count; i++) count += graph->inputs[i] != NULL;
    for (uint32_t i = 0; i < graph->node_count; i++) count += graph->nodes[i]->output_count;
    packet_put_number(e->message, count);
    put_table(e->message, count);
    for (uint32_t i = 0; i < graph->input_count; i++) {
        if (graph->inputs[i]) put_tensor(e, graph->inputs[i]);
    }
    for (uint32_t at = 0; at < graph->node_count; at++) {
        const tn_node* node = graph->nodes[at];
        for (uint32_t i = 0; i < node->output_count; i++) put_tensor(e, node->outputs[i]);
    }
}

static tn_status conclude(const encoder* e, tn_message* why) {
    if (!e->error) return TN_OK;
    return tn_fail(why, TN_IO_ERROR, "cannot put constants in shared memory: %s",
                   strerror(e->error));
}

tn_status wire_put_graph(packet* message, const tn_graph* graph, bool for_factory,
                         tn_message* why) {
    encoder e = {message, for_factory};
    packet_put(message, graph, sizeof *graph);
    put_tensors(&e, graph);
    put_ids(message, graph->inputs, graph->input_count);
    put_ids(message, graph->outputs, graph->output_count);
    put_table(message, graph->node_count);
    for (uint32_t i = 0; i < graph->node_count; i++) put_node(message, graph->nodes[i]);
    return conclude(&e, why);
}

tn_status wire_put_constants(packet* message, const tn_tensor* const* tensors, uint32_t count,
                             tn_message* why) {
    encoder e = {message};
    for (uint32_t i = 0; i < count; i++) {
        if (!tensors[i] || !tensors[i]->data || is_small(tensors[i])) continue;
        packet_put_number(message, tensors[i]->constant_id);
        packet_put_number(message, share_constant(&e, tensors[i]));
    }
    return conclude(&e, why);
}

/// Copies one part of a graph to or from a message.
typedef void part_mover(packet* message, void* part, size_t size);

static void move_dims(packet* message, const tn_tensor* const* tensors, uint32_t count,
                      part_mover* move) {
    for (uint32_t i = 0; i < count; i++) {
        if (!tensors[i] || tn_is_constant(tensors[i])) continue;
        move(message, (void*)tensors[i]->dims, tensors[i]->rank * sizeof *tensors[i]->dims);
    }
}

/// Both sides walk their graphs in this order, so the parts need no names.
static void move_sizes(packet* message, const tn_graph* graph, part_mover* move) {
    move_dims(message, graph->inputs, graph->input_count, move);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const tn_node* node = graph->nodes[i];
        move_dims(message, node->outputs, node->output_count, move);
        // A custom op's descriptor has pointers, and no sizes.
        if (!node->desc || node->op == TN_OP_CUSTOM) continue;
        move(message, (void*)node->desc, *(const uint32_t*)node->desc);
    }
}

static void put_part(packet* message, void* part, size_t size) {
    packet_put(message, part, size);
}

void wire_put_sizes(packet* message, const tn_graph* graph) {
    move_sizes(message, graph, put_part);
}

void wire_get_sizes(packet* message, wire_graph* graph) {
    move_sizes(message, &graph->graph, packet_get);
}

tn_graph wire_graph_of(const tn_node* const* node) {
    return (tn_graph){.struct_size = sizeof(tn_graph),
                      .node_count = 1,
                      .nodes = node,
                      .input_count = (*node)->input_count,
                      .output_count = (*node)->output_count,
                      .inputs = (*node)->inputs,
                      .outputs = (*node)->outputs};
}

typedef struct part_sizes {
    size_t scales;
    size_t zero_points;
    size_t data;
} part_sizes;

static tn_tensor* get_parts(packet* message, part_sizes* out_sizes) {
    tn_tensor* tensor = packet_view(message, sizeof *tensor);
    if (!tensor) return NULL;
    tensor->name = packet_get_text(message);
    tensor->channel_scales = packet_get_blob(message, &out_sizes->scales);
    tensor->channel_zero_points = packet_get_blob(message, &out_sizes->zero_points);
    tensor->data = packet_get_blob(message, &out_sizes->data);
    return tensor;
}

const tn_tensor* wire_get_tensor(packet* message) {
    part_sizes sizes;
    const tn_tensor* tensor = get_parts(message, &sizes);
    if (!tensor || !tensor->data || tensor->rank > TN_MAX_RANK) return NULL;
    size_t bytes = tn_dtype_size(tensor->dtype);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (__builtin_mul_overflow(bytes, tensor->dims[axis], &bytes)) return NULL;
    }
    if (bytes != sizes.data) return NULL;
    if (tensor->channel_zero_points && sizes.zero_points != sizes.scales) return NULL;
    if (!tensor->channel_scales) return tensor->channel_zero_points ? NULL : tensor;
    const uint32_t axis = (uint32_t)tensor->channel_axis;
    const int64_t channels = (int64_t)(sizes.scales / sizeof(float));
    return axis < tensor->rank && tensor->dims[axis] == channels ? tensor : NULL;
}

static tn_tensor* get_tensor(packet* copy, const wire_graph* graph) {
    tn_tensor* tensor = get_parts(copy, &(part_sizes){0});
    const uint64_t offset = packet_get_number(copy);
    if (offset != NOT_SHARED) tensor->data = graph->constants.data + offset;
    return tensor;
}

static int by_id(const void* left, const void* right) {
    const tn_tensor* a = *(const tn_tensor* const*)left;
    const tn_tensor* b = *(const tn_tensor* const*)right;
    return (a->id > b->id) - (a->id < b->id);
}

/// An id that occurs twice leads to the same tensor both times, as the search takes the same path.
static const tn_tensor* const* get_ids(packet* copy, const wire_graph* graph, uint32_t count) {
    const tn_tensor** tensors = packet_view(copy, count * sizeof *tensors);
    for (uint32_t i = 0; i < count; i++) {
        uintptr_t id = 0;
        memcpy(&id, &tensors[i], sizeof id);
        const tn_tensor* key = &(tn_tensor){.id = (uint32_t)id};
        const tn_tensor* const* found =
            id == NO_TENSOR ? NULL
                            : bsearch(&key, graph->tensors, graph->tensor_count, sizeof key, by_id);
        tensors[i] = found ? *found : NULL;
    }
    return tensors;
}

static void get_custom(packet* copy, tn_custom_desc* desc) {
    desc->name = packet_get_text(copy);
    const tn_attribute** attributes = packet_view(copy, desc->attribute_count * sizeof *attributes);
    for (uint32_t i = 0; i < desc->attribute_count; i++) {
        tn_attribute* attribute = packet_view(copy, sizeof *attribute);
        attribute->name = packet_get_text(copy);
        attribute->values = packet_get_blob(copy, NULL);
        attributes[i] = attribute;
    }
    desc->attributes = attributes;
}

static const tn_node* get_node(packet* copy, const wire_graph* graph) {
    tn_node* node = packet_view(copy, sizeof *node);
    node->op_name = packet_get_text(copy);
    node->name = packet_get_text(copy);
    void* desc = packet_get_blob(copy, NULL);
    node->desc = desc;
    if (node->op == TN_OP_CUSTOM && desc) get_custom(copy, desc);
    node->multipliers = packet_get_blob(copy, NULL);
    node->inputs = get_ids(copy, graph, node->input_count);
    node->outputs = get_ids(copy, graph, node->output_count);
    return node;
}

static void mend(packet* copy, wire_graph* self) {
    tn_graph* graph = &self->graph;
    packet_get(copy, graph, sizeof *graph);
    self->tensor_count = packet_get_number(copy);
    self->tensors = packet_view(copy, self->tensor_count * sizeof *self->tensors);
    for (size_t i = 0; i < self->tensor_count; i++) self->tensors[i] = get_tensor(copy, self);
    qsort(self->tensors, self->tensor_count, sizeof *self->tensors, by_id);
    graph->inputs = get_ids(copy, self, graph->input_count);
    graph->outputs = get_ids(copy, self, graph->output_count);
    const tn_node** nodes = packet_view(copy, graph->node_count * sizeof *nodes);
    for (uint32_t i = 0; i < graph->node_count; i++) nodes[i] = get_node(copy, self);
    graph->nodes = nodes;
}

static bool map_constants(const packet* message, wire_constants* out_constants) {
    *out_constants = (wire_constants){0};
    if (message->fd < 0) return true;
    const size_t bytes = (size_t)lseek(message->fd, 0, SEEK_END);
    uint8_t* data = mmap(NULL, bytes, PROT_READ, MAP_SHARED, message->fd, 0);
    if (data != MAP_FAILED) *out_constants = (wire_constants){data, bytes};
    return data != MAP_FAILED;
}

tn_status wire_get_graph(packet* message, wire_graph** out_graph, tn_message* why) {
    const tn_host* host = message->host;
    wire_graph* graph = host->allocate(host, sizeof *graph + message->size + OVER_READ);
    if (!graph || !map_constants(message, &graph->constants)) {
        host->release(host, graph);
        return wire_no_memory(why);
    }
    packet copy = {.data = memcpy(graph + 1, message->data, message->size),
                   .size = message->size,
                   .read = message->read};
    mend(&copy, graph);
    *out_graph = graph;
    return TN_OK;
}

tn_status wire_get_constants(packet* message, wire_graph* graph, wire_constants* out_constants,
                             tn_message* why) {
    if (!map_constants(message, out_constants)) return wire_no_memory(why);
    while (message->read < message->size) {
        const uint64_t constant_id = packet_get_number(message);
        const uint64_t offset = packet_get_number(message);
        if (!out_constants->data)
            return tn_fail(why, TN_IO_ERROR, "tenon-host has too many open files");
        for (size_t i = 0; i < graph->tensor_count; i++) {
            tn_tensor* tensor = graph->tensors[i];
            if (tensor->constant_id == constant_id && !tensor->data)
                tensor->data = out_constants->data + offset;
        }
    }
    return TN_OK;
}

void wire_graph_drop_constants(wire_graph* graph, wire_constants* constants) {
    if (!constants->data) return;
    for (size_t i = 0; i < graph->tensor_count; i++) {
        const uintptr_t offset = (uintptr_t)graph->tensors[i]->data - (uintptr_t)constants->data;
        if (offset < constants->bytes) graph->tensors[i]->data = NULL;
    }
    munmap(constants->data, constants->bytes);
    constants->data = NULL;
}
