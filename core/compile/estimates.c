#include "compile/estimates.h"

#include <math.h>

/// Work is shared only in parts that repay waking a thread, and threads get in each other's way.
static double shared_ns(double ns, uint32_t threads) {
    const double least_part_ns = 5000;
    const double worth_of_a_thread = 0.7;
    // To wake and await each thread beyond the second. It is fitted to one time: int8 MobileNet v2
    // took 0.77 ms on a server's 16 cores.
    const double thread_ns = 300;
    const double parts = fmax(fmin(threads, ns / least_part_ns), 1);
    return ns / (1 + worth_of_a_thread * (parts - 1)) + thread_ns * fmax(parts - 2, 0);
}

/// Vectors of 512 bits about double the speed of both arithmetic and the caches.
static double width_gain(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw")) return 2;
#endif
    return 1;
}

static double time_of(const tn_node* node, double operations, double gain, uint32_t threads) {
    // Round figures for one core of a desktop CPU.
    const double call_ns = 20;
    const double operations_per_ns = 60;
    const double bytes_per_ns = 30;
    // All cores share the memory. This is a little more than two channels of DDR5 give.
    const double most_bytes_per_ns = 120;
    if (node->op == TN_OP_RESHAPE) return call_ns;
    const double bytes = tn_node_traffic(node);
    const double ns = (operations / operations_per_ns + bytes / bytes_per_ns) / gain;
    return call_ns + fmax(shared_ns(ns, threads), bytes / most_bytes_per_ns);
}

/// Winograd's algorithm needs overlapping windows, and enough channels to repay its transforms.
static bool suits_winograd(const tn_node* node) {
    enum { FEWEST_CHANNELS = 16 };
    if (node->op != TN_OP_CONV2D || node->conv->groups != 1) return false;
    const tn_tensor* weights = node->inputs[1];
    for (int axis = 0; axis < 2; axis++) {
        if (node->conv->strides[axis] != 1 || node->conv->dilations[axis] != 1) return false;
    }
    return node->inputs[0]->dtype == TN_F32 && (weights->dims[1] > 1 || weights->dims[2] > 1) &&
           weights->dims[0] >= FEWEST_CHANNELS && weights->dims[3] >= FEWEST_CHANNELS;
}

double tn_host_estimate(const tn_node* node, uint32_t threads) {
    // It has 2.25 times fewer multiplies for a 3x3 window, and its transforms take some of that
    // back.
    const double winograd_gain = 1.5;
    const double operations = tn_node_operations(node) / (suits_winograd(node) ? winograd_gain : 1);
    return time_of(node, operations, width_gain(), threads);
}

double tn_reference_estimate(const tn_node* node, uint32_t threads) {
    // About how much slower scalar code that computes in double is than vectorised code.
    const double slowdown = 30;
    return slowdown * time_of(node, tn_node_operations(node), 1, threads);
}
