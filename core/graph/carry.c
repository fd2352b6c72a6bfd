#include "graph/carry.h"

#include "graph/rewrite.h"
#include "graph/sizes/algebra.h"
#include "graph/walks.h"

static tn_value* shape_only(tn_dag* dag, const tn_value* like) {
    tn_value* value = tn_dag_new_value(dag, &like->tensor);
    if (!value) return NULL;
    value->tensor.name = like->tensor.name;
    value->is_shape_only = true;
    return value;
}

static bool suits_input(tn_dag* dag, const tn_tensor* output, const tn_tensor* declared) {
    if (!tn_same_type(output, declared) || output->rank != declared->rank) return false;
    for (uint32_t axis = 0; axis < output->rank; axis++) {
        const int64_t size = declared->dims[axis];
        if (size >= 0 && !tn_size_equals(&dag->builder, output->dims[axis], size)) return false;
    }
    return true;
}

static void add_state(tn_dag* dag, const tn_source* source, uint32_t output, uint32_t input) {
    const tn_tensor* declared = source->inputs[input];
    tn_value* current = dag->inputs[input];
    tn_value* next = dag->outputs[output];
    // The branch of a merged decoder that does not compute a cache gives this for it.
    const bool stays = tn_is_constant(&next->tensor) && tn_tensor_count(&next->tensor) == 0;
    if (!stays && !suits_input(dag, &next->tensor, declared)) {
        tn_tensor_text given;
        tn_tensor_text needed;
        tn_build_fail(
            &dag->builder, TN_INVALID,
            "output \"%s\" cannot be carried to input \"%s\": it is %s, and that needs %s "
            "with its own quantization",
            source->outputs[output]->name, declared->name,
            tn_tensor_describe(&next->tensor, &given), tn_tensor_describe(declared, &needed));
        return;
    }
    if (tn_is_constant(&current->tensor)) {
        current = tn_dag_new_value(dag, &current->tensor);
    } else {
        dag->inputs[input] = shape_only(dag, current);
    }
    if (!tn_dag_ok(dag)) return;
    current->tensor.name = declared->name;
    if (stays) next = current;
    dag->outputs[output] = shape_only(dag, next);
    const tn_state state = {declared->name,       NULL,      current, next, dag->inputs[input],
                            dag->outputs[output], .axis = -1};
    if (tn_dag_push(dag, &dag->states, tn_dag_copy(dag, &state, sizeof state))) {
        current->state = dag->states.count;
    }
}

/// What the layers of a decoder have in common, so that it is made once.
typedef struct shared_operands {
    tn_size sizes[2];
    const tn_tensor* size_tensors[2];
    const tn_tensor* masks[2][2];  ///< As given, and padded.
} shared_operands;

enum { START, LENGTH };

static const tn_tensor* size_operand(tn_dag* dag, int role, tn_size size) {
    shared_operands* shared = dag->rule_memory;
    if (!shared->size_tensors[role] || shared->sizes[role] != size) {
        const tn_tensor* wide = dag->builder.size_tensor(&dag->builder, 1, (int64_t[]){1}, &size);
        shared->size_tensors[role] = tn_build_cast(&dag->builder, wide, TN_I32);
        shared->sizes[role] = size;
    }
    return shared->size_tensors[role];
}

/// The carried state that `past` is, if nothing else reads it and `vertex` gives what it becomes.
static tn_state* state_between(const tn_dag* dag, const tn_value* past, const tn_vertex* vertex) {
    tn_state* state = past->state ? dag->states.items[past->state - 1] : NULL;
    const bool fits = state && !state->initial && state->next == tn_output_of(vertex, 0) &&
                      past->tensor.use_count == 1 && !past->tensor.channel_scales;
    return fits ? state : NULL;
}

/// Whoever else reads the cache gets a slice, which an attention then does without.
static bool grow_in_place(tn_dag* dag, tn_vertex* vertex, tn_state* state,
                          const tn_tensor* starts) {
    const uint32_t axis = (uint32_t)vertex->node.along->axis;
    const tn_tensor* rows = vertex->node.inputs[1];
    const tn_size length = vertex->node.outputs[0]->dims[axis];
    tn_value* buffer = tn_dag_new_value(dag, &state->current->tensor);
    if (!buffer) return false;
    buffer->tensor.name = state->name;
    buffer->tensor.dims[axis] = tn_size_capacity(dag, length);
    buffer->state = state->current->state;
    const tn_tensor* inputs[] = {&buffer->tensor, rows, starts};
    const tn_tensor* updated =
        tn_build_op(&dag->builder, TN_OP_CACHE_UPDATE, vertex->node.along, 3, inputs);
    state->current = buffer;
    state->next = tn_value_of(updated);
    state->next->is_cache = true;
    state->axis = (int32_t)axis;
    dag->growing_symbols |=
        tn_size_symbols(&dag->sizes, length) & ~tn_size_symbols(&dag->sizes, rows->dims[axis]);
    return tn_replace_output(vertex, 0, tn_build_narrow(&dag->builder, updated, axis, 0, length));
}

static bool grow_concatenation(tn_dag* dag, tn_vertex* vertex) {
    const tn_value* past = tn_input_of(vertex, 0);
    tn_state* state = vertex->node.input_count == 2 ? state_between(dag, past, vertex) : NULL;
    if (!state) return false;
    const tn_size start = past->tensor.dims[vertex->node.along->axis];
    return grow_in_place(dag, vertex, state, size_operand(dag, START, start));
}

/// Whether all that reads the result of `update`, but for its state, stops at a length of its own.
static bool is_read_up_to_a_length(const tn_dag* dag, const tn_vertex* update) {
    const tn_value* cache = tn_output_of(update, 0);
    return cache->tensor.use_count == 1 + cache->tally && cache->stamp == dag->stamp;
}

/// The padding is not written, so it must not be read, nor leave a gap before the new rows.
static bool grow_padded_update(tn_dag* dag, tn_vertex* vertex) {
    const tn_vertex* pad = tn_produced_by(tn_input_of(vertex, 0), TN_OP_PAD);
    tn_state* state = pad ? state_between(dag, tn_input_of(pad, 0), vertex) : NULL;
    if (!state || pad->node.outputs[0]->use_count != 1 || !is_read_up_to_a_length(dag, vertex)) {
        return false;
    }
    const tn_pad_desc* desc = pad->node.pad;
    const uint32_t axis = (uint32_t)vertex->node.along->axis;
    for (uint32_t each = 0; each < TN_MAX_RANK; each++) {
        if (desc->before[each] || (desc->after[each] && each != axis)) return false;
    }
    const tn_size rows = vertex->node.inputs[1]->dims[axis];
    return !tn_size_is_less(&dag->builder, rows, desc->after[axis]) &&
           grow_in_place(dag, vertex, state, vertex->node.inputs[2]);
}

/// The buffer of which `heads`, [B, G, T, D], is the valid part, as it is or converted; or NULL.
static const tn_tensor* buffer_behind(const tn_tensor* heads) {
    const tn_vertex* cast = tn_produced_by(tn_value_of(heads), TN_OP_CAST);
    const tn_vertex* slice =
        tn_produced_by(cast ? tn_input_of(cast, 0) : tn_value_of(heads), TN_OP_SLICE);
    if (!slice || !tn_input_of(slice, 0)->is_cache) return NULL;
    const tn_tensor* buffer = slice->node.inputs[0];
    const tn_slice_desc* part = slice->node.slice;
    for (uint32_t axis = 0; axis < heads->rank; axis++) {
        const bool is_cut = axis != 2 && buffer->dims[axis] != heads->dims[axis];
        if (is_cut || part->begin[axis] != 0 || part->step[axis] != 1) return NULL;
    }
    return buffer;
}

static const tn_tensor* pad_mask(tn_dag* dag, int role, const tn_tensor* mask, tn_size length,
                                 tn_size capacity) {
    tn_builder* builder = &dag->builder;
    if (!mask || tn_tensor_channels(mask) == 1) return mask;
    const tn_size keys = tn_tensor_channels(mask);
    if (!tn_size_equals(builder, keys, length)) {
        builder->guard(builder, keys);
        return mask;
    }
    const tn_tensor** known = ((shared_operands*)dag->rule_memory)->masks[role];
    if (known[0] == mask && tn_tensor_channels(known[1]) == capacity) return known[1];
    dag->growing_symbols |=
        tn_size_symbols(&dag->sizes, keys) & ~tn_size_symbols(&dag->sizes, length);
    tn_pad_desc desc = {sizeof desc};
    desc.after[mask->rank - 1] = tn_size_difference(builder, capacity, keys);
    known[0] = mask;
    return known[1] = tn_build_op(builder, TN_OP_PAD, &desc, 1, &mask);
}

static bool attend_to_buffers(tn_dag* dag, tn_vertex* vertex) {
    enum { Q, K, V, MASK, CONDITION, LENGTHS, COUNT };
    tn_builder* builder = &dag->builder;
    const tn_tensor* inputs[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) inputs[i] = tn_node_input(&vertex->node, i);
    const tn_tensor* keys = buffer_behind(inputs[K]);
    const tn_tensor* values = buffer_behind(inputs[V]);
    if (!keys || !values) return false;
    const tn_size length = inputs[K]->dims[2];
    if (!tn_sizes_match(dag, keys->dims[2], values->dims[2])) return false;
    tn_attention_desc desc = *vertex->node.attention;
    if (!inputs[LENGTHS]) {
        const tn_size past = tn_size_difference(builder, length, inputs[Q]->dims[2]);
        const tn_size offset =
            desc.causal ? tn_size_difference(builder, desc.causal_offset, past) : 0;
        if (offset != (int32_t)offset) return false;
        desc.causal_offset = (int32_t)offset;
        inputs[LENGTHS] = size_operand(dag, LENGTH, length);
    }
    inputs[K] = tn_build_cast(builder, keys, inputs[K]->dtype);
    inputs[V] = tn_build_cast(builder, values, inputs[V]->dtype);
    inputs[MASK] = pad_mask(dag, 0, inputs[MASK], length, keys->dims[2]);
    inputs[CONDITION] = pad_mask(dag, 1, inputs[CONDITION], length, keys->dims[2]);
    const tn_tensor* y = tn_build_op(builder, TN_OP_ATTENTION, &desc, COUNT, inputs);
    if (tn_dag_ok(dag)) tn_value_of(y)->producer->absorbed = vertex->absorbed;
    return tn_replace_output(vertex, 0, y);
}

static bool grow_caches(tn_dag* dag, tn_vertex* vertex) {
    switch (vertex->node.op) {
        case TN_OP_CONCAT: return grow_concatenation(dag, vertex);
        case TN_OP_CACHE_UPDATE: return grow_padded_update(dag, vertex);
        case TN_OP_ATTENTION: return attend_to_buffers(dag, vertex);
        default: return false;
    }
}

/// Counts in `tally` how often each value is the keys or values of an attention with lengths.
static void count_bounded_reads(tn_dag* dag) {
    const uint32_t stamp = tn_dag_new_stamp(dag);
    for (uint32_t at = 0; at < dag->vertices.count; at++) {
        const tn_vertex* vertex = dag->vertices.items[at];
        if (vertex->node.op != TN_OP_ATTENTION || !tn_input_of(vertex, 5)) continue;
        for (uint32_t i = 1; i <= 2; i++) {
            tn_value* heads = tn_input_of(vertex, i);
            const tn_vertex* cast = tn_produced_by(heads, TN_OP_CAST);
            if (cast && heads->tensor.use_count == 1) heads = tn_input_of(cast, 0);
            heads->tally = heads->stamp == stamp ? heads->tally + 1 : 1;
            heads->stamp = stamp;
        }
    }
}

/// The symbols of the inputs' axes that have this name.
static uint64_t symbols_named(const tn_dag* dag, const tn_source* source, const char* name) {
    uint64_t symbols = 0;
    for (uint32_t i = 0; i < dag->input_count && name; i++) {
        const tn_tensor* input = &dag->inputs[i]->tensor;
        const char* const* names = tn_symbols_at(source->input_symbols, i)->names;
        for (uint32_t axis = 0; axis < input->rank; axis++) {
            if (!names[axis] || strcmp(names[axis], name) != 0) continue;
            symbols |= tn_size_symbols(&dag->sizes, input->dims[axis]);
        }
    }
    return symbols;
}

/// A mask has a symbol of its own, which the model names as it does the length of its new caches.
static void note_growing_inputs(tn_dag* dag, const tn_source* source) {
    for (uint32_t output = 0; output < dag->output_count; output++) {
        for (uint32_t i = 0; i < dag->states.count; i++) {
            const tn_state* state = dag->states.items[i];
            if (state->after != dag->outputs[output] || state->axis < 0) continue;
            const char* name = tn_symbols_at(source->output_symbols, output)->names[state->axis];
            const tn_size length = state->after->tensor.dims[state->axis];
            dag->growing_symbols |=
                symbols_named(dag, source, name) & ~tn_size_symbols(&dag->sizes, length);
        }
    }
}

void tn_dag_carry(tn_dag* dag, const tn_source* source, const int32_t* carried_inputs) {
    for (uint32_t i = 0; i < dag->output_count && tn_dag_ok(dag); i++) {
        if (carried_inputs[i] >= 0) add_state(dag, source, i, (uint32_t)carried_inputs[i]);
    }
    if (!tn_dag_ok(dag)) return;
    tn_dag_tidy(dag);
    if (!dag->folding) return;
    count_bounded_reads(dag);
    shared_operands shared = {{0}};
    dag->rule_memory = &shared;
    tn_dag_rewrite(dag, grow_caches);
    dag->rule_memory = NULL;
    if (dag->has_symbols) note_growing_inputs(dag, source);
}
