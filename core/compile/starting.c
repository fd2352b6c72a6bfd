/// Opening the deferred backends whose forecasts say that a graph could repay their start.
#include <math.h>

#include "compile/estimates.h"
#include "compile/program.h"

/// How often a model is taken to run. A stage may be the body of a loop, and so run far more often.
#define RUNS 1e4
#define STAGE_RUNS 1e6

/// Whether another backend for the same hardware is open, or comes first.
static bool gives_way(const tn_program* program, uint32_t index) {
    const tn_backend_set* backend_set = program->backend_set;
    const tn_forecast_extension* own = &backend_set->backends[index]->module->forecast;
    for (uint32_t i = 0; i < backend_set->count && own->hardware[0]; i++) {
        const tn_backend* other = backend_set->backends[i];
        const tn_forecast_extension* forecast = &other->module->forecast;
        if (i == index || program->request.failures[i] ||
            strncmp(forecast->hardware, own->hardware, sizeof own->hardware) != 0) {
            continue;
        }
        if (other->device ? !(other->info.flags & TN_DEVICE_SOFTWARE)
                          : other->is_deferred && forecast->preference > own->preference) {
            return true;
        }
    }
    return false;
}

static double moved_bytes(const tn_tensor* const* tensors, uint32_t count) {
    double bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (tensors[i] && !tn_is_constant(tensors[i])) bytes += (double)tn_tensor_bytes(tensors[i]);
    }
    return bytes;
}

static double least_ns(const tn_forecast_extension* forecast, const tn_node* node) {
    if (node->op == TN_OP_RESHAPE) return 0;
    return forecast->node_ns + fmax(tn_node_operations(node) * forecast->ns_per_operation,
                                    tn_node_traffic(node) * forecast->ns_per_byte);
}

/// Whether the backend could save more than `wanted_ns` in a run. It gets the best stretches of the
/// nodes, and pays for each with a partition, the first node's inputs and the last one's outputs.
static bool could_save(tn_program* program, const tn_forecast_extension* forecast,
                       double wanted_ns) {
    double saved_ns = 0;
    double saved_on_device_ns = -INFINITY;
    for (uint32_t at = 0; at < program->dag.vertices.count && saved_ns <= wanted_ns; at++) {
        tn_vertex* vertex = program->dag.vertices.items[at];
        const tn_node* node = &vertex->node;
        const double per_byte = forecast->transfer_ns_per_byte;
        const double entry_ns =
            forecast->partition_ns + moved_bytes(node->inputs, node->input_count) * per_byte;
        const double exit_ns = moved_bytes(node->outputs, node->output_count) * per_byte;
        saved_on_device_ns = fmax(saved_on_device_ns, saved_ns - entry_ns) +
                             tn_fastest_open_ns(program, vertex) - least_ns(forecast, node);
        saved_ns = fmax(saved_ns, saved_on_device_ns - exit_ns);
    }
    return saved_ns > wanted_ns;
}

/// Whoever measures does not trust the estimates.
static bool could_repay(tn_program* program, const tn_forecast_extension* forecast) {
    if (program->backend_set->measures) return true;
    const double runs = program->request.stage ? STAGE_RUNS : RUNS;
    return could_save(program, forecast, forecast->start_ns / runs);
}

void tn_start_backends(tn_program* program) {
    tn_backend_set* backend_set = program->backend_set;
    tn_dag* dag = &program->dag;
    for (uint32_t i = 0; i < backend_set->count && tn_dag_ok(dag);) {
        tn_backend* backend = backend_set->backends[i++];
        if (!backend->is_deferred) continue;
        if (gives_way(program, i - 1)) {
            backend->absence =
                "it is not started, as another backend is preferred for its hardware";
        } else if (!could_repay(program, &backend->module->forecast)) {
            backend->absence = "it is not started, as the model is too small to repay that";
        } else {
            tn_message why;
            tn_dag_check(dag, tn_backend_set_start(backend_set, backend, &why), &why);
            // The placement of a similar program was made without it.
            program->request.similar = NULL;
            // If it did not open, one that gave way to it has its turn.
            i = 0;
        }
    }
}
