#include "run/observers.h"

#include "base/hash.h"

/// Counted anew each time, as a graph in a loop may have other steps after its first turn.
static uint32_t first_step_of(const tn_interpreter* interpreter, const tn_graph_run* graph) {
    uint32_t count = 0;
    for (tn_graph_run** each = interpreter->reached; *each != graph; each++) {
        count += tn_program_of(*each)->steps.count;
    }
    return count;
}

static void add_event(void* user, const tn_profile_event* event) {
    const tn_graph_run* graph = ((tn_interpreter*)user)->current;
    // A backend that failed in this turn has left the graph with other steps.
    if (event->step >= graph->timed_steps) return;
    tn_profile_event* total = &graph->totals[event->step].event;
    if (!total->turns) {
        *total = *event;
        return;
    }
    total->turns++;
    total->end_ns += event->end_ns - event->start_ns;
    total->device_end_ns += event->device_end_ns - event->device_start_ns;
}

static void show_report(void* user, const tn_debug_report* report) {
    const tn_observer* observer = &((tn_interpreter*)user)->observer;
    observer->debug(observer->user, report);
}

static void show_tensor(void* user, uint32_t step, const tn_tensor* tensor) {
    const tn_interpreter* interpreter = user;
    const tn_observer* observer = &interpreter->observer;
    observer->tensor(observer->user, first_step_of(interpreter, interpreter->current) + step,
                     tensor);
}

tn_observer tn_stage_observer(tn_interpreter* interpreter) {
    const tn_observer* wanted = &interpreter->observer;
    return (tn_observer){sizeof(tn_observer), interpreter, wanted->profile ? add_event : NULL,
                         wanted->debug ? show_report : NULL, wanted->tensor ? show_tensor : NULL};
}

static bool totals_are_of(const tn_graph_run* graph, const tn_program* program) {
    return graph->timed_form == program->specialisation &&
           graph->timed_steps == program->steps.count;
}

static uint64_t key_of(const tn_plan_step* step) {
    const tn_node* node = step->graph->node_count ? step->graph->nodes[0] : NULL;
    const uint64_t key = tn_hash_word(step->kind, node ? node->op : 0);
    return node ? tn_hash_bytes(key, node->name, strlen(node->name)) : key;
}

static tn_status reserve_totals(tn_graph_run* graph, uint32_t count, tn_allocator* heap,
                                tn_message* why) {
    if (count <= graph->total_capacity) return TN_OK;
    tn_step_total* totals = tn_heap_allocate(heap, count * sizeof *totals);
    if (!totals) return tn_no_memory(why);
    for (uint32_t i = 0; i < graph->total_count; i++) totals[i] = graph->totals[i];
    tn_heap_release(heap, graph->totals);
    graph->totals = totals;
    graph->total_capacity = count;
    return TN_OK;
}

/// Puts the totals in the order of the steps that are about to run.
static tn_status prepare_totals(tn_graph_run* graph, tn_allocator* heap, tn_message* why) {
    const tn_program* program = tn_program_of(graph);
    if (graph->turns && totals_are_of(graph, program)) return TN_OK;
    if (!graph->turns) graph->total_count = 0;
    const uint32_t count = program->steps.count;
    TN_TRY(reserve_totals(graph, graph->total_count + count, heap, why));
    tn_step_total* totals = graph->totals;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t key = key_of(program->plan.steps[i]);
        uint32_t at = i;
        while (at < graph->total_count && totals[at].key != key) at++;
        if (at == graph->total_count) totals[graph->total_count++] = (tn_step_total){key};
        const tn_step_total found = totals[at];
        totals[at] = totals[i];
        totals[i] = found;
    }
    graph->timed_steps = count;
    graph->timed_form = program->specialisation;
    return TN_OK;
}

static void show_graph(tn_interpreter* interpreter) {
    const tn_graph_run* graph = interpreter->current;
    pthread_mutex_t* lock = &interpreter->session->compiled->lock;
    pthread_mutex_lock(lock);
    tn_describe_sizes(tn_program_of(graph));
    pthread_mutex_unlock(lock);
    const tn_stage_report report = {sizeof report,
                                    first_step_of(interpreter, graph),
                                    graph->turns,
                                    &tn_program_of(graph)->plan,
                                    graph->runner.input_count,
                                    graph->shown_inputs};
    interpreter->is_showing_current = true;
    interpreter->observer.stage(interpreter->observer.user, &report);
    interpreter->is_showing_current = false;
}

tn_status tn_announce_graph(tn_interpreter* interpreter, tn_message* why) {
    if (interpreter->observer.stage) show_graph(interpreter);
    if (!interpreter->observer.profile) return TN_OK;
    return prepare_totals(interpreter->current, interpreter->session->compiled->heap, why);
}

void tn_report_events(const tn_interpreter* interpreter) {
    const tn_observer* observer = &interpreter->observer;
    uint32_t first_step = 0;
    for (uint32_t at = 0; at < interpreter->reached_count; at++) {
        const tn_graph_run* graph = interpreter->reached[at];
        const tn_program* program = tn_program_of(graph);
        for (uint32_t i = 0; i < graph->timed_steps && totals_are_of(graph, program); i++) {
            tn_profile_event event = graph->totals[i].event;
            event.step = first_step + i;
            if (event.turns) observer->profile(observer->user, &event);
        }
        first_step += program->steps.count;
    }
}

typedef struct joined_plan {
    tn_plan plan;
    tn_region* region;
    tn_list nodes;
    tn_list steps;
    tn_list missing_ops;
    tn_list sources;
    tn_list stages;
} joined_plan;

/// NULL without memory.
static void* push_copy(joined_plan* joined, tn_list* list, const void* item, size_t size) {
    void* copy = tn_region_allocate(joined->region, size);
    return copy && tn_list_push(list, joined->region, copy) ? memcpy(copy, item, size) : NULL;
}

/// Of each backend's, it keeps the one that costs most.
static bool join_missing_op(joined_plan* joined, const tn_missing_op* missing) {
    for (uint32_t i = 0; i < joined->missing_ops.count; i++) {
        tn_missing_op* known = joined->missing_ops.items[i];
        if (known->backend != missing->backend) continue;
        if (known->op == missing->op) {
            known->node_count += missing->node_count;
            known->cost_ns += missing->cost_ns;
        } else if (known->cost_ns < missing->cost_ns) {
            *known = *missing;
        }
        return true;
    }
    return push_copy(joined, &joined->missing_ops, missing, sizeof *missing) != NULL;
}

static bool join_plan(joined_plan* joined, const tn_plan* stage) {
    tn_plan* plan = &joined->plan;
    for (uint32_t i = 0; i < stage->node_count; i++) {
        tn_plan_node* node = push_copy(joined, &joined->nodes, stage->nodes[i], sizeof *node);
        if (!node) return false;
        if (node->step != TN_NO_STEP) node->step += joined->steps.count;
    }
    for (uint32_t i = 0; i < stage->step_count; i++) {
        tn_plan_step* step = push_copy(joined, &joined->steps, stage->steps[i], sizeof *step);
        if (!step) return false;
        step->partition += plan->partition_count;
    }
    for (uint32_t i = 0; i < stage->missing_op_count; i++) {
        if (!join_missing_op(joined, stage->missing_ops[i])) return false;
    }
    plan->partition_count += stage->partition_count;
    plan->transfer_bytes += stage->transfer_bytes;
    plan->estimated_ns += stage->estimated_ns;
    if (stage->arena_bytes > plan->arena_bytes) plan->arena_bytes = stage->arena_bytes;
    if (stage->tensor_id_limit > plan->tensor_id_limit)
        plan->tensor_id_limit = stage->tensor_id_limit;
    return tn_list_push(&joined->stages, joined->region, (void*)stage);
}

const tn_plan* tn_join_plans(const tn_interpreter* interpreter, const tn_tensor* inputs,
                             tn_region* region) {
    joined_plan* joined = tn_region_allocate(region, sizeof *joined);
    if (!joined) return NULL;
    joined->region = region;
    tn_plan* plan = &joined->plan;
    plan->source_count = plan->tensor_id_limit =
        interpreter->session->compiled->model->info.input_count;
    for (uint32_t i = 0; i < plan->source_count; i++) {
        tn_tensor* source = push_copy(joined, &joined->sources, &inputs[i], sizeof *source);
        if (!source) return NULL;
        source->data = NULL;
        source->id = i;
    }
    for (uint32_t at = 0; at < interpreter->reached_count; at++) {
        tn_program* program = tn_program_of(interpreter->reached[at]);
        tn_describe_sizes(program);
        if (!join_plan(joined, &program->plan)) return NULL;
    }
    plan->struct_size = sizeof *plan;
    plan->node_count = joined->nodes.count;
    plan->nodes = (const tn_plan_node* const*)joined->nodes.items;
    plan->step_count = joined->steps.count;
    plan->steps = (const tn_plan_step* const*)joined->steps.items;
    plan->missing_op_count = joined->missing_ops.count;
    plan->missing_ops = (const tn_missing_op* const*)joined->missing_ops.items;
    plan->sources = (const tn_tensor* const*)joined->sources.items;
    plan->stage_count = joined->stages.count;
    plan->stages = (const tn_plan* const*)joined->stages.items;
    return plan;
}
