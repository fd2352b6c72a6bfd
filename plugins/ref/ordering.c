#include <tenon/kit/ranking.h>

#include "kernels.h"

/// A key for element `i` that is higher for a larger element, or else for a smaller one.
static int64_t key_at(const ref_view* x, int64_t i, bool largest) {
    const int64_t key = x->is_float ? tn_key_of_f64(ref_real(x, i)) : ref_key(x, i);
    return largest ? key : ~key;
}

static int64_t find_extreme(const tn_arg_desc* desc, const ref_view* x, ref_lane lane) {
    tn_candidate best = {INT64_MIN, 0};
    for (int64_t k = 0; k < lane.length; k++) {
        const int64_t i = ref_in_lane(lane, k);
        const bool is_nan = x->is_float && isnan(ref_real(x, i));
        const int64_t key = is_nan ? INT64_MAX : key_at(x, i, desc->largest);
        if (key > best.key || (desc->last && key == best.key)) best = (tn_candidate){key, k};
    }
    return best.index;
}

tn_status ref_arg_min_max(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const ref_lanes lanes = ref_lanes_along(x.tensor, node->arg->axis);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        ref_set_wrapped(&y, lane, find_extreme(node->arg, &x, ref_lane_at(&lanes, lane)));
    }
    return TN_OK;
}

size_t ref_top_k_scratch(const tn_node* node) {
    return (size_t)node->inputs[0]->dims[node->top_k->axis] * sizeof(tn_candidate);
}

tn_status ref_top_k(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view values = ref_output(node, execution, 0);
    const ref_view indices = ref_output(node, execution, 1);
    const ref_lanes input_lanes = ref_lanes_along(x.tensor, node->top_k->axis);
    const ref_lanes output_lanes = ref_lanes_along(values.tensor, node->top_k->axis);
    for (int64_t lane = 0; lane < input_lanes.count; lane++) {
        const ref_lane from = ref_lane_at(&input_lanes, lane);
        const ref_lane to = ref_lane_at(&output_lanes, lane);
        tn_ranking ranking = {execution->scratch->data, 0};
        for (int64_t k = 0; k < from.length; k++) {
            tn_ranking_add(&ranking, key_at(&x, ref_in_lane(from, k), node->top_k->largest), k);
        }
        for (int64_t k = 0; k < to.length; k++) {
            const int64_t best = tn_ranking_take(&ranking);
            ref_move(&values, ref_in_lane(to, k), &x, ref_in_lane(from, best), 1);
            ref_set_wrapped(&indices, ref_in_lane(to, k), best);
        }
    }
    return TN_OK;
}
