/// A serialised graph as a model. The builder checks what its nodes mean; this checks its
/// structure.
#include <tenon/build_ops.h>
#include <tenon/limits.h>
#include <tenon/runtime.h>

#include "base/region.h"
#include "graph/serialised.h"

/// A tensor's `id` is its number in the file, and its `constant_id` is 1 for a constant.
typedef struct stored_graph {
    tn_source source;
    tn_region region;
    tn_list tensors;
    tn_list inputs;  ///< Those that are not constant.
    tn_list nodes;
    tn_list ops;
    tn_list outputs;
    uint32_t leaf_count;  ///< Inputs and constants, which come first.
} stored_graph;

/// Its first error is sticky, and all that is read afterwards is zero.
typedef struct decoder {
    stored_graph* graph;
    tn_model_files* files;
    const uint8_t* data;
    size_t size;
    size_t at;
    tn_status status;
    tn_message read_error;  ///< With `TN_IO_ERROR`.
} decoder;

static bool require(decoder* d, bool sound) {
    if (!sound && d->status == TN_OK) d->status = TN_INVALID;
    return d->status == TN_OK;
}

static void* allocate(decoder* d, size_t bytes) {
    void* memory = d->status == TN_OK ? tn_region_allocate(&d->graph->region, bytes) : NULL;
    if (!memory && d->status == TN_OK) d->status = TN_NO_MEMORY;
    return memory;
}

static void push(decoder* d, tn_list* list, const void* item) {
    if (d->status != TN_OK) return;
    if (!tn_list_push(list, &d->graph->region, (void*)item)) d->status = TN_NO_MEMORY;
}

static const void* skip(decoder* d, size_t size) {
    if (!require(d, size <= d->size - d->at)) return NULL;
    d->at += size;
    return d->data + d->at - size;
}

/// `bytes`, once they can be read; NULL on failure.
static const void* fetch(decoder* d, const void* bytes, size_t size) {
    if (d->status == TN_OK) d->status = d->files->fetch(d->files, bytes, size, &d->read_error);
    return d->status == TN_OK ? bytes : NULL;
}

static void get(decoder* d, void* out, size_t size) {
    const void* bytes = fetch(d, skip(d, size), size);
    if (bytes) memcpy(out, bytes, size);
}

static uint32_t get_u32(decoder* d) {
    uint32_t number = 0;
    get(d, &number, sizeof number);
    return number;
}

/// A count of things that each take at least four of the bytes that are left.
static uint32_t get_count(decoder* d) {
    const uint32_t count = get_u32(d);
    return require(d, count <= (d->size - d->at) / 4) ? count : 0;
}

/// The bytes are not fetched.
static const void* get_blob(decoder* d, size_t* out_size) {
    uint64_t size = 0;
    get(d, &size, sizeof size);
    skip(d, tn_align_up(d->at, TN_BLOB_ALIGNMENT) - d->at);
    const void* bytes = skip(d, size);
    *out_size = bytes ? size : 0;
    return bytes;
}

/// An aligned copy of a blob of `unit`-byte items; NULL if it is empty.
static const void* get_array(decoder* d, size_t unit, size_t* out_count) {
    size_t size = 0;
    const void* bytes = get_blob(d, &size);
    void* copy = size && require(d, unit && size % unit == 0) && fetch(d, bytes, size)
                     ? allocate(d, size)
                     : NULL;
    *out_count = copy ? size / unit : 0;
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static const char* get_text(decoder* d) {
    size_t size = 0;
    const char* text = get_blob(d, &size);
    return require(d, size && fetch(d, text, size) && text[size - 1] == '\0') ? text : "";
}

static tn_tensor* get_tensor(decoder* d) {
    tn_tensor* tensor = allocate(d, sizeof *tensor);
    if (!tensor) return NULL;
    const char* name = get_text(d);
    const tn_dtype dtype = (tn_dtype)get_u32(d);
    size_t rank = 0;
    const int64_t* dims = get_array(d, sizeof *dims, &rank);
    if (!require(d, rank <= TN_MAX_RANK && tn_dtype_size(dtype))) return NULL;
    *tensor = tn_tensor_of(dtype, (uint32_t)rank, dims);
    tensor->name = name;
    tensor->id = d->graph->tensors.count;
    get(d, &tensor->scale, sizeof tensor->scale);
    tensor->zero_point = (int32_t)get_u32(d);
    const uint32_t axis = get_u32(d);
    size_t scales = 0;
    size_t zero_points = 0;
    tensor->channel_axis = (int32_t)axis;
    tensor->channel_scales = get_array(d, sizeof(float), &scales);
    tensor->channel_zero_points = get_array(d, sizeof(int32_t), &zero_points);
    require(d, !scales || (axis < rank && tensor->dims[axis] == (int64_t)scales));
    require(d, !zero_points || zero_points == scales);
    push(d, &d->graph->tensors, tensor);
    return d->status == TN_OK ? tensor : NULL;
}

static const tn_tensor* get_numbered(decoder* d) {
    const uint32_t number = get_u32(d);
    if (number == TN_ABSENT_TENSOR || !require(d, number < d->graph->tensors.count)) return NULL;
    return d->graph->tensors.items[number];
}

static void get_leaf(decoder* d) {
    tn_tensor* tensor = get_tensor(d);
    if (!tensor) return;
    tensor->constant_id = get_u32(d) != 0;
    size_t size = 0;
    const void* data = get_blob(d, &size);
    size_t bytes = tn_dtype_size(tensor->dtype);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        require(d, tensor->dims[axis] >= 0 &&
                       !__builtin_mul_overflow(bytes, tensor->dims[axis], &bytes));
    }
    require(d, size == (tensor->constant_id ? bytes : 0));
    if (tensor->constant_id) {
        tensor->data = data;
    } else {
        push(d, &d->graph->inputs, tensor);
    }
}

static const tn_custom_desc* get_custom(decoder* d) {
    const char* name = get_text(d);
    const uint32_t count = get_count(d);
    tn_custom_desc* desc = allocate(d, sizeof *desc);
    const tn_attribute** attributes = allocate(d, count * sizeof *attributes);
    for (uint32_t i = 0; i < count; i++) {
        tn_attribute* attribute = allocate(d, sizeof *attribute);
        if (!attribute) return NULL;
        attribute->struct_size = sizeof *attribute;
        attribute->name = get_text(d);
        attribute->type = (int32_t)get_u32(d);
        attribute->values = get_array(d, tn_attribute_size(attribute->type), &attribute->count);
        attributes[i] = attribute;
    }
    if (desc) *desc = (tn_custom_desc){sizeof *desc, count, name, attributes};
    return desc;
}

static const void* get_descriptor(decoder* d) {
    size_t words = 0;
    const uint32_t* desc = get_array(d, sizeof *desc, &words);
    require(d, !desc || desc[0] == words * sizeof *desc);
    return desc;
}

static void get_node(decoder* d) {
    tn_node* node = allocate(d, sizeof *node);
    if (!node) return;
    node->struct_size = sizeof *node;
    node->op = (tn_op)get_u32(d);
    node->name = get_text(d);
    node->desc = node->op == TN_OP_CUSTOM ? get_custom(d) : get_descriptor(d);
    node->has_clamp = (int32_t)get_u32(d);
    get(d, &node->clamp_min, sizeof node->clamp_min);
    get(d, &node->clamp_max, sizeof node->clamp_max);
    node->rounding = (tn_rounding)get_u32(d);
    size_t multipliers = 0;
    node->multipliers = get_array(d, sizeof(double), &multipliers);
    node->multiplier_count = (uint32_t)multipliers;
    node->input_count = get_count(d);
    node->output_count = get_count(d);
    const size_t count = (size_t)node->input_count + node->output_count;
    const tn_tensor** operands = allocate(d, count * sizeof *operands);
    if (!operands) return;
    for (size_t i = 0; i < count; i++) {
        operands[i] = i < node->input_count ? get_numbered(d) : get_tensor(d);
    }
    node->inputs = operands;
    node->outputs = operands + node->input_count;
    push(d, &d->graph->nodes, node);
    push(d, &d->graph->ops, tn_op_name(node->op) ? tn_op_name(node->op) : "unknown");
}

static void emit_node(const tn_node* stored, tn_builder* builder, const tn_tensor** built) {
    const tn_tensor** inputs = builder->allocate(builder, stored->input_count * sizeof *inputs);
    if (!inputs) return;
    for (uint32_t i = 0; i < stored->input_count; i++) {
        inputs[i] = stored->inputs[i] ? built[stored->inputs[i]->id] : NULL;
    }
    tn_node node = *stored;
    node.inputs = inputs;
    builder->origin(builder, node.name);
    builder->node(builder, &node, built + (node.output_count ? node.outputs[0]->id : 0));
}

static void emit(tn_source* source, tn_builder* builder) {
    const stored_graph* graph = (const stored_graph*)source;
    const tn_tensor** built = builder->allocate(builder, graph->tensors.count * sizeof *built);
    if (!built) return;
    for (uint32_t i = 0, input = 0; i < graph->leaf_count; i++) {
        const tn_tensor* leaf = graph->tensors.items[i];
        built[i] = leaf->constant_id ? builder->constant(builder, leaf, true)
                                     : builder->input(builder, input++);
    }
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        emit_node(graph->nodes.items[i], builder, built);
    for (uint32_t i = 0; i < source->output_count; i++) {
        builder->output(builder, i, built[source->outputs[i]->id]);
    }
}

static void destroy(tn_source* source) {
    tn_region_release(&((stored_graph*)source)->region);
}

static void get_graph(decoder* d) {
    stored_graph* graph = d->graph;
    graph->leaf_count = get_count(d);
    const uint32_t node_count = get_count(d);
    const uint32_t output_count = get_count(d);
    if (node_count > TN_MAX_NODES || graph->leaf_count > TN_MAX_TENSORS) d->status = TN_UNSUPPORTED;
    for (uint32_t i = 0; i < graph->leaf_count; i++) get_leaf(d);
    for (uint32_t i = 0; i < node_count; i++) get_node(d);
    for (uint32_t i = 0; i < output_count; i++) {
        const tn_tensor* output = get_numbered(d);
        if (require(d, output != NULL)) push(d, &graph->outputs, output);
    }
    graph->source = (tn_source){
        .struct_size = sizeof graph->source,
        .input_count = graph->inputs.count,
        .output_count = graph->outputs.count,
        .op_count = graph->ops.count,
        .inputs = (const tn_tensor* const*)graph->inputs.items,
        .outputs = (const tn_tensor* const*)graph->outputs.items,
        .ops = (const char* const*)graph->ops.items,
        .emit = emit,
        .destroy = destroy,
    };
}

bool tn_is_serialised_graph(const void* data, size_t size) {
    return size >= sizeof TN_GRAPH_MAGIC &&
           memcmp(data, TN_GRAPH_MAGIC, sizeof TN_GRAPH_MAGIC) == 0;
}

tn_status tn_open_serialised_graph(tn_allocator* heap, const tn_model_file* file,
                                   tn_source** out_source, tn_message* why) {
    decoder d = {NULL, file->files, file->data, file->size, .at = sizeof TN_GRAPH_MAGIC};
    const uint32_t version = get_u32(&d);
    if (version > TN_GRAPH_VERSION) {
        return tn_decline(why,
                          "the graph has format %u; this runtime reads up to %d. Update Tenon.",
                          version, TN_GRAPH_VERSION);
    }
    tn_region region = {.heap = heap};
    d.graph = tn_region_allocate(&region, sizeof *d.graph);
    if (!d.graph) return tn_no_memory(why);
    d.graph->region = region;
    get_graph(&d);
    if (d.status == TN_OK) {
        *out_source = &d.graph->source;
        return TN_OK;
    }
    destroy(&d.graph->source);
    if (d.status == TN_NO_MEMORY) return tn_no_memory(why);
    if (d.status == TN_IO_ERROR) return tn_fail(why, d.status, "%s", d.read_error.text);
    if (d.status == TN_UNSUPPORTED) {
        return tn_decline(why, "the graph is over the limit of %d nodes or %d tensors",
                          TN_MAX_NODES, TN_MAX_TENSORS);
    }
    return tn_fail(why, TN_INVALID, "the graph is truncated or damaged near byte %zu", d.at);
}
