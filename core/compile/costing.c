/// A program's placement as a problem for the solver, and what follows from the estimates.
#include <math.h>

#include "compile/program.h"

/// Some 20 ms of search.
#define EFFORT ((tn_effort){2e6, 2e6})

static double sound(double ns) {
    return ns > 0 && isfinite(ns) ? ns : 0;
}

static tn_overheads overheads_of(const tn_program* program, uint32_t index) {
    const tn_backend* backend = program->backend_set->backends[index];
    tn_overheads o = {sizeof o};
    if (program->request.timings[index]) {
        o = program->request.timings[index]->overheads;
    } else if (backend->device && backend->module->cost.overheads) {
        backend->module->cost.overheads(backend->device, &o);
    }
    return (tn_overheads){sizeof o, sound(o.partition_ns), sound(o.transfer_ns),
                          sound(o.transfer_ns_per_byte)};
}

/// Flows are numbered as the graph's tensors are.
static void trace_flows(const tn_program* program, tn_flow* flows, uint32_t* first_read,
                        uint32_t* reads) {
    const tn_dag* dag = &program->dag;
    for (uint32_t i = 0; i < dag->values.count; i++) flows[i].producer = TN_NO_PRODUCER;
    for (uint32_t i = 0; i < tn_dag_result_count(dag); i++)
        flows[tn_dag_result(dag, i)->tensor.id].is_output = true;
    const uint8_t* spaces = program->request.spaces.of;
    for (uint32_t i = 0; spaces && i < dag->input_count + dag->output_count; i++) {
        if (spaces[i]) flows[tn_dag_operand(dag, i)->tensor.id].space = spaces[i];
    }
    uint32_t read_count = 0;
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_node* node = program->placements[at].info.node;
        for (uint32_t i = 0; i < node->input_count; i++) {
            const tn_tensor* input = node->inputs[i];
            if (!input || tn_is_constant(input)) continue;
            reads[read_count++] = input->id;
            flows[input->id].bytes = (double)tn_tensor_bytes(input);
        }
        first_read[at + 1] = read_count;
        for (uint32_t i = 0; i < node->output_count; i++) {
            flows[node->outputs[i]->id].producer = at;
            flows[node->outputs[i]->id].bytes = (double)tn_tensor_bytes(node->outputs[i]);
        }
    }
}

/// The backends that may get the node. One that is unproven may only where the others have since
/// handed the node back, or while it is being measured.
static uint32_t candidates_of(const tn_program* program, const tn_placement* placement) {
    if (placement->info.pinned) return 1U << placement->backend;
    uint32_t takers = 0;
    for (uint32_t i = 0; i < program->backend_set->count; i++)
        takers |= (uint32_t)!placement->verdicts[i].reason << i;
    const uint32_t proven = takers & ~placement->unproven;
    return proven && !program->request.trial ? proven : takers;
}

static void list_costs(const tn_program* program, double* costs) {
    for (uint32_t at = 0; at < program->placement_count; at++) {
        const tn_placement* placement = &program->placements[at];
        const uint32_t candidates = candidates_of(program, placement);
        for (uint32_t i = 0; i < program->backend_set->count; i++) {
            *costs++ = candidates >> i & 1 ? placement->verdicts[i].estimated_ns : INFINITY;
        }
    }
}

static bool pose(const tn_program* program, tn_region* region, tn_solver* out_solver) {
    const size_t nodes = program->placement_count;
    const uint32_t backends = program->backend_set->count;
    size_t read_count = 0;
    for (size_t at = 0; at < nodes; at++)
        read_count += program->placements[at].info.node->input_count;
    double* costs = tn_region_allocate(region, nodes * backends * sizeof *costs);
    tn_overheads* overheads = tn_region_allocate(region, backends * sizeof *overheads);
    tn_flow* flows = tn_region_allocate(region, program->dag.values.count * sizeof *flows);
    uint32_t* first_read = tn_region_allocate(region, (nodes + 1) * sizeof *first_read);
    uint32_t* reads = tn_region_allocate(region, read_count * sizeof *reads);
    if (!costs || !overheads || !flows || !first_read || !reads) return false;
    list_costs(program, costs);
    for (uint32_t i = 0; i < backends; i++) overheads[i] = overheads_of(program, i);
    trace_flows(program, flows, first_read, reads);
    const tn_problem problem = {(uint32_t)nodes, backends,  program->dag.values.count,
                                costs,           overheads, flows,
                                first_read,      reads};
    return tn_solver_init(out_solver, &problem, region);
}

/// Finds the op whose absence costs backend `index` most: the time that such nodes take elsewhere,
/// and the detour between each and its neighbours that the backend can run.
static tn_missing_op find_missing_op(const tn_program* program, const tn_problem* p,
                                     uint32_t index) {
    tn_missing_op tally[TN_OP_CUSTOM + 1] = {{0}};
    const tn_overheads* overheads = &p->overheads[index];
    for (uint32_t at = 0; at < p->node_count; at++) {
        const tn_placement* reader = &program->placements[at];
        const bool declined = reader->verdicts[index].reason != NULL;
        if (declined) {
            tally[reader->info.node->op].node_count++;
            tally[reader->info.node->op].cost_ns += reader->verdicts[reader->backend].estimated_ns;
        }
        for (uint32_t read = p->first_read[at]; read < p->first_read[at + 1]; read++) {
            const tn_flow* flow = &p->flows[p->reads[read]];
            if (flow->producer == TN_NO_PRODUCER) continue;
            const tn_placement* writer = &program->placements[flow->producer];
            if ((writer->verdicts[index].reason != NULL) == declined) continue;
            tally[(declined ? reader : writer)->info.node->op].cost_ns +=
                tn_transfer_ns(overheads, flow->bytes) + overheads->partition_ns / 2;
        }
    }
    tn_op worst = 0;
    for (tn_op op = 1; op <= TN_OP_CUSTOM; op++) {
        if (tally[op].node_count && (!worst || tally[op].cost_ns > tally[worst].cost_ns))
            worst = op;
    }
    return (tn_missing_op){sizeof(tn_missing_op),
                           tn_backend_id(program->backend_set->backends[index]), worst,
                           tally[worst].node_count, tally[worst].cost_ns};
}

static void advise(tn_program* program, const tn_problem* problem) {
    const uint32_t count = program->backend_set->count;
    tn_missing_op* advice = tn_dag_allocate(&program->dag, count * sizeof *advice);
    const tn_missing_op** pointers = tn_dag_allocate(&program->dag, count * sizeof *pointers);
    if (!advice || !pointers) return;
    program->plan.missing_ops = pointers;
    program->plan.missing_op_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!program->backend_set->backends[i]->device) continue;
        advice[i] = find_missing_op(program, problem, i);
        if (advice[i].node_count) pointers[program->plan.missing_op_count++] = &advice[i];
    }
}

void tn_cost_placement(tn_program* program, bool optimise) {
    tn_region region = {.heap = program->dag.region.heap};
    tn_solver solver;
    uint8_t* choices = tn_region_allocate(&region, program->placement_count);
    if (choices && pose(program, &region, &solver)) {
        for (uint32_t at = 0; at < program->placement_count; at++)
            choices[at] = (uint8_t)program->placements[at].backend;
        if (optimise) tn_solver_solve(&solver, EFFORT, choices);
        for (uint32_t at = 0; at < program->placement_count; at++)
            program->placements[at].backend = choices[at];
        program->plan.estimated_ns = tn_solver_cost(&solver, choices);
        advise(program, &solver.problem);
    } else {
        tn_build_fail(&program->dag.builder, TN_NO_MEMORY, "out of memory");
    }
    tn_region_release(&region);
}
