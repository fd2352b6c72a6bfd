#include "compile/specialisation.h"

#include "base/sized.h"
#include "compile/pattern_filter.h"
#include "graph/builder.h"
#include "graph/carry.h"
#include "graph/constants.h"
#include "graph/optimise.h"

void tn_specialisation_release(tn_specialisation* specialisation) {
    if (!specialisation || --specialisation->references) return;
    tn_allocator* heap = specialisation->dag.region.heap;
    tn_dag_release(&specialisation->dag);
    tn_heap_release(heap, specialisation);
}

static bool takes_symbols(const tn_source* source) {
    return source->struct_size >= TN_END_OF(tn_source, takes_symbols) && source->takes_symbols;
}

static bool has_open_sizes(const tn_source* source) {
    for (uint32_t i = 0; i < source->input_count; i++) {
        for (uint32_t axis = 0; axis < source->inputs[i]->rank; axis++) {
            if (source->inputs[i]->dims[axis] < 0) return true;
        }
    }
    return false;
}

/// NULL without memory. Other errors are in its graph.
static tn_specialisation* build(tn_backend_set* backend_set, const tn_request* request,
                                uint32_t restraints) {
    tn_runtime* runtime = backend_set->shared.runtime;
    tn_specialisation* built = tn_heap_zeroed(runtime->heap, sizeof *built);
    if (!built) return NULL;
    built->references = 1;
    built->restraints = restraints;
    tn_dag* dag = &built->dag;
    dag->region.heap = runtime->heap;
    dag->runtime = runtime;
    dag->definers = &backend_set->definers;
    dag->folder = &backend_set->folder.base;
    dag->files = request->files;
    dag->allow = backend_set->allow;
    if (backend_set->backends[0]->module->plugin.flags & TN_BACKEND_PREFERS_F32)
        dag->allow &= ~(uint32_t)TN_ALLOW_FP16;
    dag->seed = backend_set->seed;
    dag->folding = request->rewrites;
    dag->has_symbols =
        request->rewrites && takes_symbols(request->source) && !(restraints & TN_USE_NUMBERS);
    dag->lists_names = request->constant_inputs
                           ? backend_set->pins.count > 0
                           : (restraints & TN_KEEP_PINNED_NODES) && has_open_sizes(request->source);
    dag->keeps_factors = restraints & TN_KEEP_FACTORS;
    tn_dag_build(dag, request->source, request->inputs, request->constant_inputs);
    const tn_placement_filter filter =
        tn_placement_filter_of(dag, backend_set, request, restraints & TN_KEEP_PINNED_NODES);
    if (request->rewrites) tn_dag_optimise(dag, &filter.base);
    if (request->carried_inputs) tn_dag_carry(dag, request->source, request->carried_inputs);
    tn_constants_let_go_kept(dag);
    return built;
}

/// A source may do with a handle what only a number allows. And a wrong model's error is clearer
/// with numbers.
static tn_specialisation* build_with_numbers(tn_backend_set* backend_set, const tn_request* request,
                                             tn_specialisation* failed) {
    tn_specialisation* built = build(backend_set, request, failed->restraints | TN_USE_NUMBERS);
    if (built && tn_dag_ok(&built->dag)) {
        tn_log(built->dag.runtime, TN_LOG_DETAIL, "the graph cannot have symbolic sizes: %s",
               failed->dag.why.text);
        built->dag.numbers_needed_by = tn_dag_text(&built->dag, failed->dag.failed_origin);
    }
    tn_specialisation_release(failed);
    return built;
}

tn_status tn_specialise(tn_backend_set* backend_set, const tn_request* request, uint32_t restraints,
                        tn_specialisation** out_specialisation, tn_message* why) {
    tn_specialisation* built = build(backend_set, request, restraints);
    if (built && built->dag.sizes.symbols.count &&
        tn_is_refusal(backend_set, built->dag.builder.status)) {
        built = build_with_numbers(backend_set, request, built);
    }
    if (!built) return tn_no_memory(why);
    const tn_status status = built->dag.builder.status;
    if (status == TN_OK) {
        *out_specialisation = built;
    } else {
        *why = built->dag.why;
        tn_specialisation_release(built);
    }
    return status;
}
