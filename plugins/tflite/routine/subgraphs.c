// Reading subgraphs into a schedule. A call is read in the place where it is made.
#include "liveness.h"
#include "steps.h"
#include "survey.h"

static void spend(tfl_schedule* s, int64_t steps) {
    s->steps_left -= steps;
    if (s->steps_left >= 0) return;
    reader_give_up(&s->base,
                   tn_decline(s->base.why, "the model's calls expand to too many operators"));
}

static fb_table tensor_at(tfl_schedule* s, const tfl_scope* scope, int64_t index) {
    const fb_table tensor = fb_table_at(scope->subgraph.tensors, index);
    tfl_check_file(s);
    return tensor;
}

/// Adds tensor `index` to the variables of `work` if it is one, and says so.
static bool list_variable(tfl_schedule* s, const tfl_scope* scope, int64_t index, tfl_work* work) {
    if (!fb_byte(tensor_at(s, scope, index), TENSOR_IS_VARIABLE)) return false;
    const tfl_storage like = {TFL_VARIABLE_TENSOR, scope->index, (uint32_t)index};
    reader_push(&s->base, &work->variables, tfl_storage_of(s, like));
    return true;
}

/// What tensor `index` holds, in a form that can leave its subgraph.
static tfl_link load(tfl_schedule* s, const tfl_scope* scope, int64_t index) {
    const char* name = fb_string(tensor_at(s, scope, index), TENSOR_NAME);
    const tfl_link link = scope->links[index];
    if (link.wire || link.resource) return link;
    tfl_work work = {TFL_LOAD, scope->index, (uint32_t)index};
    list_variable(s, scope, index, &work);
    return (tfl_link){*tfl_add_step(s, name, work, (reader_traits){.is_pure = true}, 0, NULL, 1),
                      .number = tfl_number_at(s, scope, index)};
}

static void store(tfl_schedule* s, tfl_scope* scope, int64_t index, tfl_link link) {
    const char* name = fb_string(tensor_at(s, scope, index), TENSOR_NAME);
    if (link.resource) {
        scope->links[index] = link;
        return;
    }
    tfl_work work = {TFL_STORE, scope->index, (uint32_t)index, .assigns = true};
    const bool is_variable = list_variable(s, scope, index, &work);
    const reader_traits traits = {.is_pure = true, .is_arithmetic = true};
    reader_wire* stored = *tfl_add_step(s, name, work, traits, 1, &link.wire, 1);
    if (!is_variable) scope->links[index] = (tfl_link){stored, .number = link.number};
}

static tfl_link* load_inputs(tfl_schedule* s, const tfl_site* site) {
    tfl_link* links = reader_reserve(&s->base, site->source.inputs.count, sizeof *links);
    for (uint32_t each = 0; each < site->source.inputs.count; each++) {
        const int64_t index = fb_int_at(site->source.inputs, each);
        if (index == -1) tfl_abandon(s, site, TN_INVALID, "input %u is missing", each);
        links[each] = load(s, site->scope, index);
    }
    return links;
}

static void walk_plain(tfl_schedule* s, const tfl_site* site, const tfl_builtin* builtin) {
    tfl_scope* scope = site->scope;
    const tfl_operator* source = &site->source;
    tfl_link* links = reader_reserve(&s->base, source->inputs.count, sizeof *links);
    tfl_work work = {.links = links, .assigns = !builtin || builtin->emit != tfl_read_variable};
    for (uint32_t each = 0; each < source->inputs.count; each++) {
        const int64_t index = fb_int_at(source->inputs, each);
        if (index == -1 || list_variable(s, scope, index, &work)) continue;
        links[each] = scope->links[index];
        if (links[each].resource) reader_push(&s->base, &work.variables, links[each].resource);
    }
    for (uint32_t each = 0; each < source->outputs.count; each++) {
        work.assigns |= list_variable(s, scope, fb_int_at(source->outputs, each), &work);
    }
    if (builtin && builtin->emit == tfl_update_kv_cache) {
        const tfl_storage keys = {TFL_KEY_CACHE, scope->index, site->index};
        const tfl_storage values = {TFL_VALUE_CACHE, scope->index, site->index};
        reader_push(&s->base, &work.variables, tfl_storage_of(s, keys));
        reader_push(&s->base, &work.variables, tfl_storage_of(s, values));
    }
    const tfl_number number = tfl_work_out(s, site, builtin);
    reader_wire** outputs = tfl_add_operator(s, site, work, tfl_traits_of(builtin));
    for (uint32_t each = 0; each < source->outputs.count; each++) {
        const int64_t index = fb_int_at(source->outputs, each);
        const fb_table tensor = tensor_at(s, scope, index);
        outputs[each]->name = fb_string(tensor, TENSOR_NAME);
        if (fb_byte(tensor, TENSOR_IS_VARIABLE)) continue;
        scope->links[index] = (tfl_link){outputs[each], .number = number};
    }
}

static const tfl_link* walk_handle(tfl_schedule* s, const tfl_site* site) {
    if (site->source.outputs.count != 1)
        tfl_abandon(s, site, TN_INVALID, "it must have one output");
    const tfl_storage like = {TFL_RESOURCE,
                              .container = fb_string(site->source.options, VAR_HANDLE_CONTAINER),
                              .name = fb_string(site->source.options, VAR_HANDLE_NAME)};
    tfl_link* handle = reader_reserve(&s->base, 1, sizeof *handle);
    handle->resource = tfl_storage_of(s, like);
    return handle;
}

static void add_initialiser(tfl_schedule* s, int64_t subgraph) {
    spend(s, (int64_t)s->initialisers.count);
    for (size_t index = 0; index < s->initialisers.count; index++) {
        if (*(int64_t*)s->initialisers.items[index] == subgraph) return;
    }
    int64_t* kept = reader_reserve(&s->base, 1, sizeof *kept);
    *kept = subgraph;
    reader_push(&s->base, &s->initialisers, kept);
}

static void walk_operator(tfl_schedule* s, tfl_site* site) {
    const tfl_builtin* builtin = tfl_find_builtin(&site->source);
    const tfl_operator* source = &site->source;
    tfl_emit_op* const emit = builtin ? builtin->emit : NULL;
    const tfl_link* results = NULL;
    if (emit == tfl_if) {
        results = tfl_walk_if(s, site, load_inputs(s, site));
    } else if (emit == tfl_while) {
        results = tfl_walk_while(s, site, load_inputs(s, site));
    } else if (emit == tfl_composite && !tfl_is_named_attention(source)) {
        results = tfl_walk_call(s, site, fb_int(source->options, COMPOSITE_DECOMPOSITION),
                                load_inputs(s, site), source->inputs.count, source->outputs.count);
    } else if (emit == tfl_var_handle) {
        results = walk_handle(s, site);
    } else if (emit == tfl_call_once) {
        add_initialiser(s, fb_int(source->options, CALL_ONCE_SUBGRAPH));
    } else {
        walk_plain(s, site, builtin);
    }
    for (uint32_t each = 0; results && each < source->outputs.count; each++) {
        store(s, site->scope, fb_int_at(source->outputs, each), results[each]);
    }
}

/// The node's name, in memory that lasts.
static const char* name_of(tfl_schedule* s, const tfl_scope* scope, uint32_t index) {
    tfl_node_name room;
    const char* name = tfl_name_node(&scope->subgraph, index, &room);
    return name == room.text ? memcpy(reader_reserve(&s->base, 1, sizeof room), &room, sizeof room)
                             : name;
}

static void walk_operators(tfl_schedule* s, tfl_scope* scope) {
    for (uint32_t index = 0; index < scope->subgraph.operators.count; index++) {
        tfl_site site = {scope, index, name_of(s, scope, index),
                         tfl_operator_at(s->file, &scope->subgraph, index)};
        spend(s, 1 + (int64_t)site.source.inputs.count + site.source.outputs.count);
        if (tfl_is_needed(&scope->subgraph, site.source, s->read[scope->index])) {
            walk_operator(s, &site);
        }
    }
}

/// `results` are tensors that are needed whether or not the subgraph lists them as its outputs.
static tfl_scope start_scope(tfl_schedule* s, int64_t index, tfl_ints results) {
    const tfl_subgraph subgraph = tfl_subgraph_at(s->file, index);
    tfl_check_file(s);
    spend(s, 1 + (int64_t)subgraph.tensors.count + subgraph.inputs.count + subgraph.outputs.count);
    if (!s->read[index]) {
        bool* read = s->read[index] =
            reader_reserve(&s->base, subgraph.tensors.count, sizeof *read);
        for (uint32_t each = 0; each < results.count; each++) read[results.at[each]] = true;
        tfl_mark_read(s->file, (uint32_t)index, read, &s->steps_left);
    }
    return (tfl_scope){.index = (uint32_t)index,
                       .subgraph = subgraph,
                       .links = reader_reserve(&s->base, subgraph.tensors.count, sizeof(tfl_link))};
}

tfl_link* tfl_walk_call(tfl_schedule* s, const tfl_site* site, int64_t subgraph,
                        const tfl_link* arguments, uint32_t count, uint32_t result_count) {
    tfl_scope scope = start_scope(s, subgraph, (tfl_ints){0});
    scope.caller = site->scope;
    scope.depth = site->scope->depth + 1;
    bool is_running = false;
    for (const tfl_scope* each = scope.caller; each; each = each->caller) {
        is_running |= each->index == scope.index;
    }
    tn_message why;
    const tn_status status = tfl_check_call(&scope.subgraph, scope.index, is_running,
                                            site->scope->depth, count, result_count, &why);
    if (status != TN_OK) tfl_abandon(s, site, status, "%s", why.text);
    for (uint32_t index = 0; index < count; index++) {
        const int64_t parameter = fb_int_at(scope.subgraph.inputs, index);
        if (parameter != -1) store(s, &scope, parameter, arguments[index]);
    }
    walk_operators(s, &scope);
    tfl_link* results = reader_reserve(&s->base, result_count, sizeof *results);
    for (uint32_t index = 0; index < result_count; index++) {
        results[index] = load(s, &scope, fb_int_at(scope.subgraph.outputs, index));
    }
    return results;
}

reader_wire** tfl_walk_entry(tfl_schedule* s, reader_wire* const* inputs) {
    const tfl_entry* entry = s->entry;
    const int64_t initialiser = tfl_shared_initialiser(s->file, entry->subgraph);
    if (initialiser >= 0) add_initialiser(s, initialiser);
    tfl_scope scope = start_scope(s, entry->subgraph, entry->outputs);
    for (uint32_t each = 0; each < entry->inputs.count; each++) {
        const int64_t index = entry->inputs.at[each];
        if (fb_byte(tensor_at(s, &scope, index), TENSOR_IS_VARIABLE)) {
            store(s, &scope, index, (tfl_link){inputs[each]});
        } else {
            scope.links[index].wire = inputs[each];
        }
    }
    walk_operators(s, &scope);
    reader_wire** outputs = reader_reserve(&s->base, entry->outputs.count, sizeof *outputs);
    for (uint32_t each = 0; each < entry->outputs.count; each++) {
        const tfl_link link = load(s, &scope, entry->outputs.at[each]);
        outputs[each] = link.wire ? link.wire : tfl_value_of_variable(s, link.resource);
    }
    return outputs;
}
