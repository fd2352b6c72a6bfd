#include <stdlib.h>
#include <tenon/kit/arithmetic.h>

#include "kernels.h"

static void softmax_real(const tn_node* node, const ref_view* x, ref_lane lane, const ref_view* y) {
    const double beta = node->softmax->beta;
    double largest = -INFINITY;
    for (int64_t k = 0; k < lane.length; k++) {
        largest = fmax(largest, beta * ref_real(x, ref_in_lane(lane, k)));
    }
    double total = 0;
    for (int64_t k = 0; k < lane.length; k++) {
        total += exp(beta * ref_real(x, ref_in_lane(lane, k)) - largest);
    }
    for (int64_t k = 0; k < lane.length; k++) {
        const int64_t i = ref_in_lane(lane, k);
        const double shifted = beta * ref_real(x, i) - largest;
        ref_set_real(y, i, node->op == TN_OP_SOFTMAX ? exp(shifted) / total : shifted - log(total));
    }
}

static void softmax_quantized(const tn_node* node, const ref_view* x, ref_lane lane,
                              const ref_view* y) {
    const int32_t extreme_of = node->softmax->beta < 0 ? TN_BINARY_MIN : TN_BINARY_MAX;
    const float step = fabsf(node->softmax->beta) * x->tensor->scale;
    int64_t extreme = ref_raw(x, lane.start);
    for (int64_t k = 1; k < lane.length; k++) {
        extreme = tn_binary_integer(extreme_of, extreme, ref_raw(x, ref_in_lane(lane, k)));
    }
    int64_t total = 0;
    for (int64_t k = 0; k < lane.length; k++) {
        const int32_t distance = (int32_t)llabs(ref_raw(x, ref_in_lane(lane, k)) - extreme);
        total += tn_softmax_weight(step, distance);
    }
    const float reciprocal = 1 / (float)total;
    const float log_total = tn_softmax_log_total(total);
    for (int64_t k = 0; k < lane.length; k++) {
        const int64_t i = ref_in_lane(lane, k);
        const int32_t distance = (int32_t)llabs(ref_raw(x, i) - extreme);
        if (node->op == TN_OP_SOFTMAX) {
            ref_set_real(y, i, (float)tn_softmax_weight(step, distance) * reciprocal);
        } else {
            ref_set_real(y, i, -(step * (float)distance) - log_total);
        }
    }
}

tn_status ref_softmax(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const ref_lanes lanes = ref_lanes_along(x.tensor, node->softmax->axis);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        if (x.is_quantized) {
            softmax_quantized(node, &x, ref_lane_at(&lanes, lane), &y);
        } else {
            softmax_real(node, &x, ref_lane_at(&lanes, lane), &y);
        }
    }
    return TN_OK;
}
