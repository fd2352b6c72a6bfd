/// Placement of seeded random graphs, against an exhaustive search with a cost model of its own.
#include <math.h>
#include <stdlib.h>
#include <tenon/kit.h>

#include "compile/solver.h"
#include "fixture.h"

enum { MOST_NODES = 12, MOST_READS = 3, BACKENDS = 3, HOST = 0, GRAPHS = 400 };

/// Tensor 0 is the input, and tensor i + 1 the output of node i.
typedef struct puzzle {
    uint32_t node_count;
    uint32_t read_count[MOST_NODES];
    uint32_t reads[MOST_NODES][MOST_READS];
    int64_t bytes[MOST_NODES + 1];
    bool is_output[MOST_NODES + 1];
    double ns[MOST_NODES][BACKENDS];  ///< Infinite where the backend declines.
    tn_overheads overheads[BACKENDS];
} puzzle;

static double log_uniform(uint64_t* random, double low, double high) {
    return low * pow(high / low, random_below(random, 1001) / 1000.0);
}

/// Nodes, transfers and launches cost about alike, so that the choices are hard.
static puzzle draw_puzzle(uint64_t seed) {
    uint64_t random = seed * 0x9E3779B97F4A7C15U;
    puzzle p = {.node_count = 4 + random_below(&random, MOST_NODES - 3), .bytes = {4096}};
    const uint32_t reach = 1 + random_below(&random, MOST_NODES);
    const uint32_t devices = 1 + random_below(&random, BACKENDS - 1);
    for (uint32_t node = 0; node < p.node_count; node++) {
        p.read_count[node] = 1 + random_below(&random, MOST_READS);
        for (uint32_t i = 0; i < p.read_count[node]; i++) {
            p.reads[node][i] = node - random_below(&random, reach <= node ? reach : node + 1);
            p.is_output[p.reads[node][i]] = false;
        }
        p.is_output[node + 1] = true;
        p.bytes[node + 1] = (int64_t)log_uniform(&random, 100, 1e5);
        p.ns[node][HOST] = log_uniform(&random, 1e3, 1e5);
        for (uint32_t device = 1; device < BACKENDS; device++) {
            const bool takes = device <= devices && random_below(&random, 5);
            p.ns[node][device] =
                takes ? p.ns[node][HOST] * log_uniform(&random, 0.03, 3) : INFINITY;
        }
    }
    for (uint32_t device = 1; device < BACKENDS; device++) {
        p.overheads[device] = (tn_overheads){sizeof(tn_overheads)};
        p.overheads[device].partition_ns = log_uniform(&random, 100, 5e4);
        p.overheads[device].transfer_ns = log_uniform(&random, 10, 1e4);
        p.overheads[device].transfer_ns_per_byte = log_uniform(&random, 0.01, 1);
    }
    return p;
}

/// A tensor comes to the host once if it is needed elsewhere, and goes once to each other reader.
static double transfers(const puzzle* p, const uint8_t* choices) {
    uint32_t readers[MOST_NODES + 1] = {0};
    for (uint32_t node = 0; node < p->node_count; node++) {
        for (uint32_t i = 0; i < p->read_count[node]; i++)
            readers[p->reads[node][i]] |= 1U << choices[node];
    }
    double ns = 0;
    for (uint32_t tensor = 0; tensor <= p->node_count; tensor++) {
        const uint32_t home = 1U << (tensor ? choices[tensor - 1] : HOST);
        const uint32_t abroad = (readers[tensor] | p->is_output[tensor] << HOST) & ~home;
        for (uint32_t device = 1; device < BACKENDS && abroad; device++) {
            const tn_overheads* o = &p->overheads[device];
            if ((abroad | home) >> device & 1)
                ns += o->transfer_ns + o->transfer_ns_per_byte * (double)p->bytes[tensor];
        }
    }
    return ns;
}

/// Nodes run in waves: each as soon as the changes of backend before it allow.
static double launches(const puzzle* p, const uint8_t* choices) {
    uint32_t waves[MOST_NODES] = {0};
    uint64_t busy = 0;
    for (uint32_t node = 0; node < p->node_count; node++) {
        for (uint32_t i = 0; i < p->read_count[node]; i++) {
            if (p->reads[node][i] == 0) continue;
            const uint32_t writer = p->reads[node][i] - 1;
            const uint32_t earliest = waves[writer] + (choices[writer] != choices[node]);
            if (earliest > waves[node]) waves[node] = earliest;
        }
        busy |= UINT64_C(1) << (waves[node] * BACKENDS + choices[node]);
    }
    double ns = 0;
    for (int running = -1; busy; busy &= busy - 1) {
        const int backend = __builtin_ctzll(busy) % BACKENDS;
        if (backend != running) ns += p->overheads[backend].partition_ns;
        running = backend;
    }
    return ns;
}

static double time_of(const puzzle* p, const uint8_t* choices) {
    double ns = transfers(p, choices) + launches(p, choices);
    for (uint32_t node = 0; node < p->node_count; node++) ns += p->ns[node][choices[node]];
    return ns;
}

/// The least of `best` and the times of all placements that start with `node` of `choices`.
static double search(const puzzle* p, uint8_t* choices, uint32_t node, double spent, double best) {
    if (spent >= best) return best;
    if (node == p->node_count) return fmin(best, time_of(p, choices));
    for (int backend = 0; backend < BACKENDS; backend++) {
        choices[node] = (uint8_t)backend;
        best = search(p, choices, node + 1, spent + p->ns[node][backend], best);
    }
    return best;
}

static void assert_near_best(void (*place)(const puzzle* p, uint8_t* choices)) {
    double worst = 1;
    uint32_t missed = 0;
    uint32_t mixed = 0;
    for (uint64_t seed = 1; seed <= GRAPHS; seed++) {
        const puzzle p = draw_puzzle(seed);
        uint8_t choices[MOST_NODES];
        const double best = search(&p, choices, 0, 0, INFINITY);
        place(&p, choices);
        const double ratio = time_of(&p, choices) / best;
        assert_true(ratio > 1 - 1e-9);
        worst = fmax(worst, ratio);
        missed += ratio > 1.05;
        mixed += memcmp(choices, choices + 1, p.node_count - 1) != 0;
    }
    print_message("the worst is %.2f%% above the best; %u miss 5%%\n", 100 * (worst - 1), missed);
    assert_int_equal(missed, 0);
    assert_true(mixed > GRAPHS / 2);
}

// The solver alone, without its own enumeration.

static void place_by_heuristics(const puzzle* p, uint8_t* choices) {
    tn_flow flows[MOST_NODES + 1];
    uint32_t first_read[MOST_NODES + 1] = {0};
    uint32_t reads[MOST_NODES * MOST_READS];
    for (uint32_t i = 0; i <= p->node_count; i++)
        flows[i] = (tn_flow){i ? i - 1 : TN_NO_PRODUCER, p->is_output[i], (double)p->bytes[i]};
    for (uint32_t node = 0; node < p->node_count; node++) {
        memcpy(reads + first_read[node], p->reads[node], p->read_count[node] * sizeof *reads);
        first_read[node + 1] = first_read[node] + p->read_count[node];
    }
    const tn_problem problem = {p->node_count, BACKENDS, p->node_count + 1, &p->ns[0][0],
                                p->overheads,  flows,    first_read,        reads};
    test_heap heap = test_heap_of(0);
    tn_region region = {.heap = &heap.base};
    tn_solver solver;
    assert_true(tn_solver_init(&solver, &problem, &region));
    tn_solver_solve(&solver, (tn_effort){.enumerating = 0, .polishing = 1e5}, choices);
    tn_region_release(&region);
}

static void the_heuristics_alone_come_within_five_percent(void** state) {
    (void)state;
    assert_near_best(place_by_heuristics);
}

// The whole planner, with backends that take their answers from the puzzle.

static const puzzle* current;
static const char* const ids[BACKENDS] = {"host", "first", "second"};

typedef struct mock_device {
    tn_device base;
    uint32_t index;
} mock_device;

static uint32_t number_of(const tn_node* node) {
    return (uint32_t)strtoul(node->name, NULL, 10);
}

static tn_status infer(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    (void)why;
    const uint32_t number = (uint32_t) * (const int64_t*)node->custom->attributes[0]->values;
    *outputs[0] = tn_tensor_of(TN_U8, 1, &current->bytes[number + 1]);
    return TN_OK;
}

static double estimate(tn_device* device, const tn_node* node) {
    return current->ns[number_of(node)][((mock_device*)device)->index];
}

static void overheads(tn_device* device, tn_overheads* out_overheads) {
    *out_overheads = current->overheads[((mock_device*)device)->index];
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    return isfinite(estimate(device, node)) ? TN_OK : tn_decline(why, "not this one");
}

static tn_status refuse_to_run(const tn_node* node, const tn_execution* execution,
                               tn_message* why) {
    (void)node;
    (void)execution;
    return tn_fail(why, TN_DEVICE_ERROR, "planning must run nothing");
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_kit_op row = {TN_OP_CUSTOM, .run = refuse_to_run};
    return tn_kit_create(&row, 1, device, node, out_workload, why);
}

/// Devices are opened in the order of their ranks, which is that of `ids`.
static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    static mock_device devices[BACKENDS];
    static uint32_t opened;
    (void)why;
    index = opened++ % BACKENDS;
    devices[index] = (mock_device){{host}, index};
    *out_device = &devices[index].base;
    return TN_OK;
}

static void close_device(tn_device* device) {
    device->host = NULL;
}

static const void* extension(const char* id) {
    static const char* const names[] = {"puzzle.Node", NULL};
    static const tn_custom_op_extension custom = {sizeof custom, names, infer};
    static const tn_cost_extension cost = {sizeof cost, estimate, overheads};
    if (strcmp(id, TN_EXTENSION_CUSTOM_OP) == 0) return &custom;
    return strcmp(id, TN_EXTENSION_COST) == 0 ? &cost : NULL;
}

static void emit(tn_source* source, tn_builder* b) {
    (void)source;
    const tn_tensor* tensors[MOST_NODES + 1] = {b->input(b, 0)};
    uint32_t outputs = 0;
    for (int64_t node = 0; node < current->node_count; node++) {
        char name[24];
        snprintf(name, sizeof name, "%d", (int)node);
        b->origin(b, name);
        const tn_tensor* inputs[MOST_READS];
        for (uint32_t i = 0; i < current->read_count[node]; i++)
            inputs[i] = tensors[current->reads[node][i]];
        const tn_attribute number = {.struct_size = sizeof number,
                                     .name = "number",
                                     .type = TN_ATTRIBUTE_INTS,
                                     .count = 1,
                                     .values = &node};
        const tn_custom_desc desc = {sizeof desc, 1, "puzzle.Node",
                                     (const tn_attribute*[]){&number}};
        tensors[node + 1] = tn_build_op(b, TN_OP_CUSTOM, &desc, current->read_count[node], inputs);
        if (current->is_output[node + 1]) b->output(b, outputs++, tensors[node + 1]);
    }
}

static void place_by_planner(const puzzle* p, uint8_t* choices) {
    current = p;
    fixture f = {0};
    const tn_runtime_options options = {sizeof options, TN_RUNTIME_NO_DISCOVERY};
    assert_ok(&f, tn_runtime_create(&options, &f.runtime, &f.why));
    tn_plugin plugins[BACKENDS];
    for (int i = 0; i < BACKENDS; i++) {
        plugins[i] = (tn_plugin){TN_PLUGIN_HEADER,
                                 .id = ids[i],
                                 .rank = BACKENDS - i,
                                 .open_device = open_device,
                                 .close_device = close_device,
                                 .supports = supports,
                                 .create_workload = create,
                                 .extension = extension};
        assert_ok(&f, tn_runtime_register_plugin(f.runtime, &plugins[i], &f.why));
    }
    const tn_tensor input = tn_tensor_of(TN_U8, 1, p->bytes);
    const tn_tensor* declared[MOST_NODES];
    tn_source source = {sizeof source, 1, .inputs = declared, .outputs = declared, .emit = emit};
    for (uint32_t node = 0; node < p->node_count; node++) {
        declared[node] = &input;
        source.output_count += p->is_output[node + 1];
    }
    assert_ok(&f, tn_model_create(f.runtime, &source, &f.model, &f.why));
    const tn_plan* plan = fixture_plan(&f);
    assert_int_equal(plan->node_count, p->node_count);
    for (uint32_t i = 0; i < plan->node_count; i++) {
        uint8_t backend = 0;
        while (backend < BACKENDS - 1 && strcmp(ids[backend], plan->nodes[i]->backend) != 0)
            backend++;
        choices[number_of(plan->nodes[i]->node)] = backend;
    }
    assert_true(fabs(plan->estimated_ns / time_of(p, choices) - 1) < 1e-9);
    fixture_close(&f);
    current = NULL;
}

static void the_planner_comes_within_five_percent_and_knows_its_time(void** state) {
    (void)state;
    assert_near_best(place_by_planner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_heuristics_alone_come_within_five_percent),
        cmocka_unit_test(the_planner_comes_within_five_percent_and_knows_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
