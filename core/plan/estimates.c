#include "plan/estimates.h"

double tn_host_estimate(const tn_node* node) {
    // Round figures for one core of a desktop CPU.
    const double call_ns = 20;
    const double operations_per_ns = 60;
    const double bytes_per_ns = 30;
    if (node->op == TN_OP_RESHAPE) return call_ns;
    return call_ns + tn_node_operations(node) / operations_per_ns +
           tn_node_traffic(node) / bytes_per_ns;
}
