#include "draft.h"

#include <common/fnv.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "copies.h"
#include "result.h"
#include "stretch.h"

struct draft_block {
    struct draft_block* next;
    void* mapping;  ///< Pages that go with the block, or NULL.
    size_t mapped_bytes;
    alignas(max_align_t) char bytes[];
};

void* draft_allocate(draft* d, size_t bytes) {
    struct draft_block* block = must_allocate(sizeof *block + bytes);
    block->next = d->blocks;
    d->blocks = block;
    return block->bytes;
}

static void* duplicate(draft* d, const void* data, size_t bytes) {
    return bytes ? memcpy(draft_allocate(d, bytes), data, bytes) : NULL;
}

static tn_tensor* add_tensor(draft* d, const tn_tensor* like, tensor_role role) {
    if (d->tensor_count == DRAFT_MAX_TENSORS) give_up("the case has too many tensors");
    tn_tensor* tensor = &d->tensors[d->tensor_count];
    *tensor = *like;
    tensor->data = NULL;
    tensor->id = d->tensor_count++;
    d->roles[tensor->id] = role;
    return tensor;
}

tn_tensor* draft_tensor(draft* d, const tn_tensor* type, shape dims) {
    tn_tensor* tensor = add_tensor(d, type, ROLE_CONSTANT);
    tensor->rank = dims.rank;
    memcpy(tensor->dims, dims.dims, sizeof tensor->dims);
    tensor->data = draft_allocate(d, tn_tensor_bytes(tensor));
    return tensor;
}

static void* map_zeros(size_t bytes) {
    void* pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

bool draft_has_room_for_sparse(void) {
    const uint64_t bytes = UINT64_C(9) << 30;
    void* pages = (size_t)bytes == bytes ? map_zeros((size_t)bytes) : NULL;
    if (pages) munmap(pages, (size_t)bytes);
    return pages != NULL;
}

tn_tensor* draft_sparse_tensor(draft* d, const tn_tensor* type, shape dims) {
    tn_tensor* tensor = draft_tensor(d, type, SHAPE(0));
    tensor->rank = dims.rank;
    memcpy(tensor->dims, dims.dims, sizeof tensor->dims);
    d->blocks->mapped_bytes = tn_tensor_bytes(tensor);
    tensor->data = d->blocks->mapping = map_zeros(d->blocks->mapped_bytes);
    if (!tensor->data) give_up("cannot map an operand");
    return tensor;
}

tn_tensor* draft_feed(draft* d, tn_tensor* tensor) {
    d->roles[tensor->id] = ROLE_INPUT;
    return tensor;
}

static void record_node(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    draft* d = (draft*)builder;
    if (d->node_count == DRAFT_MAX_NODES) give_up("the case has too many nodes");
    for (uint32_t i = 0; i < node->output_count; i++) {
        const tn_tensor* stated = node->outputs ? node->outputs[i] : NULL;
        out_outputs[i] = stated ? add_tensor(d, stated, ROLE_STATED_RESULT)
                                : add_tensor(d, node->inputs[0], ROLE_RESULT);
    }
    tn_node* copy = &d->nodes[d->node_count++];
    *copy = *node;
    copy->rounding = d->rounding;
    copy->inputs = duplicate(d, node->inputs, node->input_count * sizeof *node->inputs);
    copy->outputs = duplicate(d, out_outputs, node->output_count * sizeof *out_outputs);
    // Every descriptor starts with its size.
    if (node->desc) copy->desc = duplicate(d, node->desc, *(const uint32_t*)node->desc);
}

const tn_tensor* draft_apply(draft* d, tn_node node, const tn_tensor* type) {
    return tn_build_node(&d->builder, &node, type);
}

void draft_output(draft* d, const tn_tensor* tensor) {
    for (uint32_t i = 0; i < d->output_count; i++) {
        if (d->outputs[i] == tensor) return;
    }
    if (d->output_count == DRAFT_MAX_OUTPUTS) give_up("the case has too many outputs");
    d->outputs[d->output_count++] = tensor;
}

void draft_finish(draft* d, tn_node node, const tn_tensor* type) {
    draft_output(d, draft_apply(d, node, type));
}

void draft_finish_all(draft* d, tn_node node, uint32_t count, const tn_tensor* const* types) {
    const tn_tensor** outputs = draft_allocate(d, count * sizeof *outputs);
    node.output_count = count;
    node.outputs = types;
    record_node(&d->builder, &node, outputs);
    for (uint32_t i = 0; i < count; i++) draft_output(d, outputs[i]);
}

void draft_note(draft* d, const char* format, ...) {
    if (d->is_rehearsal) return;
    char text[sizeof d->note];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const size_t used = strlen(d->note);
    snprintf(d->note + used, sizeof d->note - used, "%s%s", used ? "; " : "", text);
}

draft* draft_begin(const test_case* test, uint64_t seed, uint32_t allow) {
    draft* d = must_allocate(sizeof *d);
    d->builder = (tn_builder){.struct_size = sizeof d->builder, .node = record_node};
    d->test = test;
    d->edge = test->edge & BULK ? LARGE : test->edge & ~SERIES;
    d->series = test->edge & SERIES;
    d->theme = test->edge & THEMES;
    if (d->theme) d->edge = d->theme == AXES ? RANK8 : 0;
    d->condition = 1;
    d->magnitude = 1;
    d->dtype = case_type_dtype(test->type);
    d->quantized = case_type_in(test->type, QUANTIZED | QI8C | QU16);
    d->f16_values = allow & TN_ALLOW_FP16;
    // A case's data depends on its name, so adding or filtering cases changes no other.
    d->key = fnv64(test->name, strlen(test->name)) ^ seed * UINT64_C(0xD1342543DE82EF95);
    d->random = d->key;
    const bool even = test->edge && test->edge != TIES ? one_in(d, 2) : test->number % 2;
    d->rounding = d->quantized && even ? TN_ROUNDING_FLOAT_EVEN : TN_ROUNDING_FIXED;
    // Five is odd, so that run-time weights meet both roundings.
    d->constant_weights = test->number % 5 != 2;
    return d;
}

static void build(draft* d) {
    d->kind = d->test->family->kind;
    if (d->series && d->quantized)
        d->rounding = CHOOSE(d, "rounding", TN_ROUNDING_FIXED, TN_ROUNDING_FLOAT_EVEN);
    choose_quantization(d);
    d->test->family->build(d);
    if (d->theme == RUNS) draft_add_runs(d);
    if ((d->theme | d->test->family->edges) & INNER) draft_enclose(d);
}

choice_list draft_rehearse(const test_case* test) {
    // The choices are those of the family, whatever the case's name and number.
    const test_case any = {.type = test->type, .family = test->family, .edge = test->edge};
    draft* d = draft_begin(&any, 0, 0);
    d->is_rehearsal = true;
    build(d);
    choose_long_dimension(d);
    const choice_list found = d->choices;
    draft_destroy(d);
    return found;
}

draft* draft_create(const test_case* test, uint64_t seed, uint32_t allow) {
    draft* d = draft_begin(test, seed, allow);
    if (d->series) d->choices = draft_rehearse(test);
    choose_long_dimension(d);
    build(d);
    return d;
}

uint32_t draft_abi_minor(const draft* d) {
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        if (d->tensors[id].dtype >= TN_F64) return 1;
    }
    for (uint32_t index = 0; index < d->node_count; index++) {
        if (d->nodes[index].op == TN_OP_CHECK) return 1;
    }
    return 0;
}

void draft_destroy(draft* d) {
    while (d->blocks) {
        struct draft_block* block = d->blocks;
        d->blocks = block->next;
        if (block->mapping) munmap(block->mapping, block->mapped_bytes);
        free(block);
    }
    free(d);
}

/// `built` has the builder's tensor for each id of the draft so far.
static void replay_node(const draft* d, const tn_node* recorded, const tn_tensor** built,
                        tn_builder* builder) {
    const tn_tensor* inputs[DRAFT_MAX_TENSORS];
    const tn_tensor* types[DRAFT_MAX_TENSORS];
    const tn_tensor* outputs[DRAFT_MAX_TENSORS];
    for (uint32_t i = 0; i < recorded->input_count; i++) {
        inputs[i] = recorded->inputs[i] ? built[recorded->inputs[i]->id] : NULL;
    }
    for (uint32_t i = 0; i < recorded->output_count; i++) {
        const tn_tensor* output = recorded->outputs[i];
        types[i] = d->roles[output->id] == ROLE_STATED_RESULT ? output : NULL;
    }
    tn_node node = *recorded;
    node.inputs = inputs;
    node.outputs = types;
    stretched_parts parts;
    if (d->original) stretch_node(d, recorded, built, builder, &node, types, &parts);
    builder->node(builder, &node, outputs);
    for (uint32_t i = 0; i < node.output_count; i++) built[recorded->outputs[i]->id] = outputs[i];
}

void draft_replay(const draft* d, const void* const* data, tn_builder* builder) {
    const tn_tensor* built[DRAFT_MAX_TENSORS] = {0};
    uint32_t input_count = 0;
    for (uint32_t id = 0; id < d->tensor_count; id++) {
        if (d->roles[id] == ROLE_INPUT) built[id] = builder->input(builder, input_count++);
        if (d->roles[id] != ROLE_CONSTANT) continue;
        tn_tensor value = d->tensors[id];
        value.data = data[id];
        built[id] = builder->constant(builder, &value, true);
    }
    for (uint32_t i = 0; i < d->node_count; i++) replay_node(d, &d->nodes[i], built, builder);
    for (uint32_t i = 0; i < d->output_count; i++) {
        builder->output(builder, i, built[d->outputs[i]->id]);
    }
}
