#include "run/observers.h"

static tn_program* program_of(const tn_graph_run* graph) {
    return graph->runner.instances->program;
}

static void add_event(void* user, const tn_profile_event* event) {
    const tn_graph_run* graph = ((tn_interpreter*)user)->current;
    if (event->step >= graph->event_capacity) return;
    tn_profile_event* total = &graph->events[event->step];
    if (!total->struct_size) {
        *total = *event;
        return;
    }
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
    observer->tensor(observer->user, interpreter->current->first_step + step, tensor);
}

tn_observer tn_stage_observer(tn_interpreter* interpreter) {
    const tn_observer* wanted = &interpreter->observer;
    return (tn_observer){sizeof(tn_observer), interpreter, wanted->profile ? add_event : NULL,
                         wanted->debug ? show_report : NULL, wanted->tensor ? show_tensor : NULL};
}

tn_status tn_prepare_events(tn_interpreter* interpreter, bool is_first_turn, tn_message* why) {
    tn_graph_run* graph = interpreter->current;
    TN_TRY(tn_runner_do(&graph->runner, TN_GOAL_PLAN, why));
    const uint32_t count = program_of(graph)->steps.count;
    const size_t kept = is_first_turn ? 0 : graph->event_capacity * sizeof *graph->events;
    if (count > graph->event_capacity) {
        tn_allocator* heap = interpreter->session->compiled->heap;
        tn_profile_event* events = tn_heap_zeroed(heap, count * sizeof *events);
        if (!events) return tn_no_memory(why);
        if (kept) memcpy(events, graph->events, kept);
        tn_heap_release(heap, graph->events);
        graph->events = events;
        graph->event_capacity = count;
    } else if (is_first_turn && graph->events) {
        memset(graph->events, 0, graph->event_capacity * sizeof *graph->events);
    }
    return TN_OK;
}

void tn_report_events(const tn_interpreter* interpreter) {
    uint32_t first_step = 0;
    for (uint32_t at = 0; at < interpreter->reached_count; at++) {
        const tn_graph_run* graph = interpreter->reached[at];
        const uint32_t count = program_of(graph)->steps.count;
        for (uint32_t i = 0; i < count && i < graph->event_capacity; i++) {
            tn_profile_event event = graph->events[i];
            event.step += first_step;
            if (event.struct_size)
                interpreter->observer.profile(interpreter->observer.user, &event);
        }
        first_step += count;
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
        tn_program* program = program_of(interpreter->reached[at]);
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
