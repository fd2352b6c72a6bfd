#include <string.h>
#include <tenon/model.h>

#include "base/heap.h"
#include "graph/serialised.h"
#include "ops/op_table.h"
#include "registry/registry.h"

/// Its first error is sticky.
typedef struct encoder {
    tn_writer* writer;
    tn_message* why;
    tn_status status;
    size_t written;
    uint32_t* numbers;  ///< By tensor id: its number in the file, plus 1.
    uint32_t id_limit;
    uint32_t tensor_count;
} encoder;

static void put(encoder* e, const void* data, size_t size) {
    if (e->status == TN_OK && size) e->status = e->writer->write(e->writer, data, size, e->why);
    e->written += size;
}

static void refuse(encoder* e, const char* cause) {
    if (e->status == TN_OK) e->status = tn_fail(e->why, TN_INVALID, "cannot serialise: %s", cause);
}

static void put_u32(encoder* e, uint32_t number) {
    put(e, &number, sizeof number);
}

static void put_blob(encoder* e, const void* data, uint64_t size) {
    static const uint8_t zeros[TN_BLOB_ALIGNMENT];
    if (!data) size = 0;
    put(e, &size, sizeof size);
    put(e, zeros, tn_align_up(e->written, TN_BLOB_ALIGNMENT) - e->written);
    put(e, data, size);
}

static void put_text(encoder* e, const char* text) {
    if (!text) text = "";
    put_blob(e, text, strlen(text) + 1);
}

static void put_tensor(encoder* e, const tn_tensor* tensor) {
    if (tensor->id >= e->id_limit) {
        refuse(e, "a tensor's id is out of range");
        return;
    }
    if (e->numbers[tensor->id]) refuse(e, "two tensors have one id");
    e->numbers[tensor->id] = ++e->tensor_count;
    const uint64_t channels =
        tensor->channel_scales ? (uint64_t)tensor->dims[tensor->channel_axis] : 0;
    put_text(e, tensor->name);
    put_u32(e, (uint32_t)tensor->dtype);
    put_blob(e, tensor->dims, tensor->rank * sizeof tensor->dims[0]);
    put(e, &tensor->scale, sizeof tensor->scale);
    put_u32(e, (uint32_t)tensor->zero_point);
    put_u32(e, (uint32_t)tensor->channel_axis);
    put_blob(e, tensor->channel_scales, channels * sizeof(float));
    put_blob(e, tensor->channel_zero_points, channels * sizeof(int32_t));
}

static void put_number_of(encoder* e, const tn_tensor* tensor) {
    if (tensor && (tensor->id >= e->id_limit || !e->numbers[tensor->id])) {
        refuse(e, "a tensor is neither an input of the graph nor an earlier node's output");
        return;
    }
    put_u32(e, tensor ? e->numbers[tensor->id] - 1 : TN_ABSENT_TENSOR);
}

static void put_custom(encoder* e, const tn_custom_desc* desc) {
    put_text(e, desc->name);
    put_u32(e, desc->attribute_count);
    for (uint32_t i = 0; i < desc->attribute_count; i++) {
        const tn_attribute* attribute = desc->attributes[i];
        put_text(e, attribute->name);
        put_u32(e, (uint32_t)attribute->type);
        put_blob(e, attribute->values, attribute->count * tn_attribute_size(attribute->type));
    }
}

static void put_node(encoder* e, const tn_node* node) {
    put_u32(e, (uint32_t)node->op);
    put_text(e, node->name);
    if (node->op == TN_OP_CUSTOM) {
        put_custom(e, node->custom);
    } else {
        put_blob(e, node->desc, node->desc ? *(const uint32_t*)node->desc : 0);
    }
    put_u32(e, (uint32_t)node->has_clamp);
    put(e, &node->clamp_min, sizeof node->clamp_min);
    put(e, &node->clamp_max, sizeof node->clamp_max);
    put_u32(e, (uint32_t)node->rounding);
    put_blob(e, node->multipliers, node->multiplier_count * sizeof(double));
    put_u32(e, node->input_count);
    put_u32(e, node->output_count);
    for (uint32_t i = 0; i < node->input_count; i++) put_number_of(e, node->inputs[i]);
    for (uint32_t i = 0; i < node->output_count; i++) put_tensor(e, node->outputs[i]);
}

static void put_input(encoder* e, const tn_tensor* input) {
    const size_t bytes = tn_is_constant(input) ? tn_tensor_bytes(input) : 0;
    if (bytes && !input->data) refuse(e, "a constant's data is not at hand");
    put_tensor(e, input);
    put_u32(e, tn_is_constant(input));
    put_blob(e, input->data, bytes);
}

/// The graph of a single node may list an absent input, or one input twice.
static bool is_new_input(const encoder* e, const tn_graph* graph, uint32_t index) {
    const tn_tensor* input = graph->inputs[index];
    if (!input) return false;
    const bool id_is_taken = input->id < e->id_limit && e->numbers[input->id];
    for (uint32_t i = 0; id_is_taken && i < index; i++) {
        if (graph->inputs[i] == input) return false;
    }
    return true;
}

static uint32_t count_inputs(encoder* e, const tn_graph* graph) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < graph->input_count; i++) {
        if (!is_new_input(e, graph, i)) continue;
        if (graph->inputs[i]->id < e->id_limit) e->numbers[graph->inputs[i]->id] = 1;
        count++;
    }
    memset(e->numbers, 0, e->id_limit * sizeof *e->numbers);
    return count;
}

tn_status tn_graph_serialise(tn_runtime* runtime, const tn_graph* graph, tn_writer* writer,
                             tn_message* why) {
    tn_message unheard;
    encoder e = {writer, why ? why : &unheard, .id_limit = graph->tensor_id_limit};
    e.numbers = tn_heap_zeroed(runtime->heap, e.id_limit * sizeof *e.numbers);
    if (!e.numbers) return tn_no_memory(why);
    put(&e, TN_GRAPH_MAGIC, sizeof TN_GRAPH_MAGIC);
    put_u32(&e, TN_GRAPH_VERSION);
    put_u32(&e, count_inputs(&e, graph));
    put_u32(&e, graph->node_count);
    put_u32(&e, graph->output_count);
    for (uint32_t i = 0; i < graph->input_count; i++) {
        if (is_new_input(&e, graph, i)) put_input(&e, graph->inputs[i]);
    }
    for (uint32_t i = 0; i < graph->node_count; i++) put_node(&e, graph->nodes[i]);
    for (uint32_t i = 0; i < graph->output_count; i++) put_number_of(&e, graph->outputs[i]);
    tn_heap_release(runtime->heap, e.numbers);
    return e.status;
}
