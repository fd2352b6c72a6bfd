#include "graph/instantiate.h"

#include "graph/builder.h"
#include "graph/constants.h"
#include "graph/sizes/numbers.h"
#include "graph/walks.h"

typedef struct copier {
    tn_dag* dag;
    const tn_size_table* table;
    tn_value** copies;  ///< By the source's ids.
    tn_size_uses* uses;
    bool folds_sizes;
} copier;

static bool make_room(copier* c) {
    tn_size_uses* uses = c->uses;
    if (uses->count < uses->capacity) return true;
    const size_t capacity = uses->capacity ? 4 * uses->capacity : 64;
    tn_size_use* items = tn_heap_allocate(c->dag->region.heap, capacity * sizeof *items);
    if (!items) {
        tn_build_fail(&c->dag->builder, TN_NO_MEMORY, "out of memory");
        return false;
    }
    if (uses->count) memcpy(items, uses->items, uses->count * sizeof *items);
    tn_heap_release(c->dag->region.heap, uses->items);
    *uses = (tn_size_uses){items, uses->count, capacity};
    return true;
}

/// Writes the number in place of a handle, and returns the symbols that it depends on.
static uint64_t resolve(copier* c, tn_size_field field, bool is_dimension) {
    const tn_size_entry* entry = tn_size_entry_of(c->table, tn_size_field_get(field));
    if (!entry) return 0;
    tn_size_field_set(field, entry->value);
    const uint64_t symbols = entry->symbols & ~c->table->guarded_symbols;
    if (symbols && make_room(c)) {
        c->uses->items[c->uses->count++] = (tn_size_use){field, entry, entry->value, is_dimension};
    }
    return symbols;
}

static void copy_elements(copier* c, tn_value* copy) {
    const size_t element = tn_dtype_size(copy->tensor.dtype);
    const size_t bytes = tn_tensor_bytes(&copy->tensor);
    uint8_t* data = tn_dag_copy(c->dag, copy->handles->data, bytes);
    tn_tensor* with_data = tn_dag_copy(c->dag, &copy->tensor, sizeof *with_data);
    if (!data || !with_data) return;
    with_data->data = data;
    for (size_t at = 0; at < bytes; at += element) {
        resolve(c, (tn_size_field){data + at, element}, false);
    }
    copy->handles = c->folds_sizes ? NULL : with_data;
    if (c->folds_sizes) {
        tn_constant_define(c->dag, copy, data, false);
    } else {
        tn_dag_push(c->dag, &c->dag->size_tensors, with_data);
    }
}

static tn_value* copy_alone(copier* c, const tn_value* value) {
    const bool is_supplied = !value->producer && value->tensor.id >= value->dag->input_count;
    tn_value* copy = tn_dag_allocate(c->dag, sizeof *copy);
    if (!copy || !tn_dag_push(c->dag, &c->dag->values, copy)) return NULL;
    *copy = (tn_value){value->tensor,
                       c->dag,
                       .state = value->state,
                       .is_shape_only = value->is_shape_only,
                       .handles = is_supplied ? value->handles : NULL,
                       .borrowed = value->borrowed,
                       .depth = value->depth,
                       .is_watched = value->is_watched};
    copy->tensor.id = c->dag->values.count - 1;
    for (uint32_t axis = 0; axis < copy->tensor.rank; axis++) {
        const uint64_t symbols =
            resolve(c, (tn_size_field){&copy->tensor.dims[axis], sizeof(int64_t)}, true);
        copy->symbols |= symbols;
        copy->varying_axes |= (uint8_t)((symbols != 0) << axis);
    }
    if (copy->handles) copy_elements(c, copy);
    return c->copies[value->tensor.id] = copy;
}

static tn_vertex* copy_vertex(copier* c, const tn_vertex* vertex);

/// A constant brings the recipe that computes it, which is never deep.
static tn_value* copy_of(copier* c, const tn_value* value) {
    if (!value || !tn_dag_ok(c->dag)) return NULL;
    if (c->copies[value->tensor.id]) return c->copies[value->tensor.id];
    if (!value->producer || !tn_is_constant(&value->tensor)) return copy_alone(c, value);
    // Rewrites look through a constant's recipe, but nothing after them does.
    if (value->tensor.data || value->borrowed) return copy_alone(c, value);
    copy_vertex(c, value->producer);
    return c->copies[value->tensor.id];
}

static void copy_descriptor(copier* c, tn_vertex* copy) {
    tn_node* node = &copy->node;
    node->desc = node->desc ? tn_dag_copy(c->dag, node->desc, copy->row->desc_size) : NULL;
    tn_size_field field;
    for (uint32_t i = 0; node->desc && tn_size_field_at(node->op, node->desc, i, &field); i++) {
        copy->symbols |= resolve(c, field, false);
    }
}

static tn_vertex* copy_vertex(copier* c, const tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    const size_t operand_count = (size_t)node->input_count + node->output_count;
    tn_vertex* copy = tn_dag_allocate(c->dag, sizeof *copy + operand_count * sizeof(tn_value*));
    if (!copy) return NULL;
    tn_value** operands = (tn_value**)(copy + 1);
    *copy = (tn_vertex){*node, vertex->row, .absorbed = vertex->absorbed};
    copy->node.inputs = (const tn_tensor* const*)operands;
    copy->node.outputs = copy->node.inputs + node->input_count;
    for (uint32_t i = 0; i < node->input_count; i++)
        *operands++ = copy_of(c, tn_input_of(vertex, i));
    for (uint32_t i = 0; i < node->output_count; i++) {
        const tn_value* output = tn_output_of(vertex, i);
        tn_value* known = c->copies[output->tensor.id];
        *operands = known ? known : copy_alone(c, output);
        if (*operands) (*operands)->producer = copy;
        operands++;
    }
    for (tn_value** each = operands - operand_count; each < operands; each++) {
        if (*each) copy->symbols |= (*each)->symbols;
    }
    if (tn_node_symbols(c->table, node)) copy_descriptor(c, copy);
    return copy;
}

static tn_value** copy_list(copier* c, tn_value* const* values, uint32_t count) {
    tn_value** copies = tn_dag_allocate(c->dag, count * sizeof *copies);
    for (uint32_t i = 0; copies && i < count; i++) copies[i] = copy_of(c, values[i]);
    return copies;
}

static bool reads_only_sizes(const tn_vertex* vertex) {
    bool varies = vertex->symbols != 0;
    for (uint32_t i = 0; i < vertex->node.input_count; i++) {
        const tn_value* input = tn_input_of(vertex, i);
        if (!input || tn_is_constant(&input->tensor)) continue;
        if (!input->handles && !(input->producer && input->producer->reads_only_sizes))
            return false;
        varies = true;
    }
    return varies && vertex->node.op != TN_OP_CUSTOM && vertex->node.op != TN_OP_DEBUG;
}

static void append(copier* c, tn_vertex* copy) {
    if (!tn_dag_ok(c->dag)) return;
    c->dag->origin = copy->node.name;
    if (!c->folds_sizes || !tn_constant_fold(c->dag, copy)) {
        copy->reads_only_sizes = !c->folds_sizes && reads_only_sizes(copy);
        tn_dag_push(c->dag, &c->dag->vertices, copy);
    }
    c->dag->origin = NULL;
}

static void copy_graph(copier* c, const tn_dag* source) {
    tn_dag* dag = c->dag;
    dag->input_count = source->input_count;
    dag->inputs = copy_list(c, source->inputs, source->input_count);
    for (uint32_t at = 0; at < source->vertices.count && tn_dag_ok(dag); at++) {
        append(c, copy_vertex(c, source->vertices.items[at]));
    }
    dag->output_count = source->output_count;
    dag->outputs = copy_list(c, source->outputs, source->output_count);
    for (uint32_t i = 0; i < source->states.count; i++) {
        const tn_state* state = source->states.items[i];
        const tn_state copy = {state->name,
                               copy_of(c, state->initial),
                               copy_of(c, state->current),
                               copy_of(c, state->next),
                               copy_of(c, state->before),
                               copy_of(c, state->after),
                               state->axis};
        tn_dag_push(dag, &dag->states, tn_dag_copy(dag, &copy, sizeof copy));
    }
    if (c->folds_sizes && tn_dag_ok(dag)) tn_dag_tidy(dag);
}

void tn_dag_instantiate(tn_dag* dag, const tn_dag* source, bool folds_sizes,
                        tn_size_uses* out_uses) {
    tn_dag_start_like(dag, source);
    tn_allocator* heap = dag->region.heap;
    copier c = {dag, &source->sizes,
                tn_heap_zeroed(heap, (source->values.count + 1) * sizeof *c.copies), out_uses,
                folds_sizes};
    if (c.copies) {
        copy_graph(&c, source);
    } else {
        tn_build_fail(&dag->builder, TN_NO_MEMORY, "out of memory");
    }
    tn_heap_release(heap, c.copies);
}

tn_vertex* tn_vertex_with_numbers(tn_dag* dag, tn_vertex* vertex) {
    const tn_node* node = &vertex->node;
    if (!tn_node_symbols(&dag->sizes, node)) return vertex;
    const tn_tensor** inputs = tn_dag_copy(dag, node->inputs, node->input_count * sizeof *inputs);
    if (!tn_reserve_operands(dag, node)) return NULL;
    tn_numeric_node copy;
    tn_copy_with_numbers(&dag->sizes, node, &copy);
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (!inputs[i] || !tn_has_symbolic_shape(inputs[i])) continue;
        inputs[i] = (const tn_tensor*)tn_dag_new_value(dag, copy.node.inputs[i]);
    }
    copy.node.inputs = inputs;
    return tn_dag_ok(dag) ? tn_dag_new_vertex(dag, &copy.node) : NULL;
}
