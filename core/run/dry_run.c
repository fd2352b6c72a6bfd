#include "run/dry_run.h"

/// Its presence makes the instance time each step.
static void ignore_event(void* user, const tn_profile_event* event) {
    (void)user;
    (void)event;
}

/// Zeros are valid indices too.
static tn_status supply_zeros(tn_dry_run* run, tn_message* why) {
    tn_instance* instance = run->instance;
    const tn_dag* dag = &instance->program->dag;
    void** states = instance->externals + dag->input_count;
    void** outputs = states + dag->states.count;
    for (uint32_t i = 0; i < dag->input_count + dag->output_count; i++) {
        const bool is_input = i < dag->input_count;
        const tn_value* value = is_input ? dag->inputs[i] : dag->outputs[i - dag->input_count];
        void* zeros = tn_region_allocate(
            &instance->region, value->is_shape_only ? 0 : tn_tensor_bytes(&value->tensor));
        if (!zeros) return tn_no_memory(why);
        *(is_input ? &instance->externals[i] : &outputs[i - dag->input_count]) = zeros;
    }
    return tn_recurrence_locate(&run->recurrence, instance->program, states,
                                outputs + dag->output_count, why);
}

tn_status tn_dry_run_open(tn_dry_run* out_run, tn_program* program, tn_message* why) {
    *out_run = (tn_dry_run){
        {.workspace.backend_set = program->backend_set, .observer.profile = ignore_event},
        .recurrence.heap = program->dag.region.heap};
    TN_TRY(tn_workspace_reserve(&out_run->environment.workspace, program, why));
    TN_TRY(tn_instance_create(program, &out_run->environment, &out_run->instance, why));
    return supply_zeros(out_run, why);
}

void tn_dry_run_close(tn_dry_run* run) {
    if (run->instance) tn_instance_destroy(run->instance);
    tn_recurrence_release(&run->recurrence);
    tn_workspace_release(&run->environment.workspace);
}

static uint32_t origin_of(const tn_node* node) {
    return ((const tn_vertex*)node)->origin;
}

double tn_share_step_time(const tn_program* program, const tn_step* step, double ns,
                          double* node_ns) {
    const tn_graph* graph = step->info.graph;
    double weight = 0;
    for (uint32_t i = 0; i < graph->node_count; i++)
        weight += tn_node_weight(&program->placements[origin_of(graph->nodes[i])]);
    for (uint32_t i = 0; i < graph->node_count; i++) {
        const uint32_t at = origin_of(graph->nodes[i]);
        node_ns[at] += ns * tn_node_weight(&program->placements[at]) / weight;
    }
    return weight;
}
