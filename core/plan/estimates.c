#include "plan/estimates.h"

#include <math.h>

/// Work is shared only in parts that repay waking a thread, and threads get in each other's way.
static double speed_up(double ns, uint32_t threads) {
    const double least_part_ns = 5000;
    const double worth_of_a_thread = 0.7;
    return 1 + worth_of_a_thread * fmax(fmin(threads, ns / least_part_ns) - 1, 0);
}

double tn_host_estimate(const tn_node* node, uint32_t threads) {
    // Round figures for one core of a desktop CPU.
    const double call_ns = 20;
    const double operations_per_ns = 60;
    const double bytes_per_ns = 30;
    if (node->op == TN_OP_RESHAPE) return call_ns;
    const double ns =
        tn_node_operations(node) / operations_per_ns + tn_node_traffic(node) / bytes_per_ns;
    return call_ns + ns / speed_up(ns, threads);
}
