#include "kernels.h"

tn_status ref_batch_norm(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view means = ref_input(node, execution, 1);
    const ref_view variances = ref_input(node, execution, 2);
    const ref_view gammas = ref_input(node, execution, 3);
    const ref_view betas = ref_input(node, execution, 4);
    const ref_view y = ref_output(node, execution, 0);
    const ref_lanes lanes = ref_lanes_along(x.tensor, node->norm->axis);
    const int64_t runs = lanes.count / lanes.step * lanes.length;
    for (int64_t run = 0; run < runs; run++) {
        const int64_t channel = run % lanes.length;
        const double mean = ref_real(&means, channel);
        const double variance = ref_real(&variances, channel) + node->norm->epsilon;
        const double gamma = ref_real_or(&gammas, channel, 1);
        const double beta = ref_real_or(&betas, channel, 0);
        const double factor =
            x.is_quantized ? (float)gamma / sqrtf((float)variance) : gamma / sqrt(variance);
        for (int64_t i = run * lanes.step; i < (run + 1) * lanes.step; i++) {
            const double deviation = ref_real(&x, i) - mean;
            const double scaled =
                x.is_quantized ? (float)deviation * (float)factor : deviation * factor;
            ref_set_real(&y, i, scaled + beta);
        }
    }
    return TN_OK;
}

/// The instance, layer, RMS and L2 norms, which take their statistics from x.
typedef struct norm {
    tn_op op;
    float epsilon;
    bool subtracts_mean;
    ref_view x;
    ref_view gamma;
    ref_view beta;
    ref_view y;
} norm;

/// The element of gamma or beta that goes with element `i` of x.
static double parameter(const norm* self, const ref_view* view, int64_t i, double absent) {
    if (!view->tensor) return absent;
    return ref_real(view, tn_broadcast_offset(view->tensor, self->x.tensor, i));
}

static void normalise_real(const norm* self, ref_lane lane) {
    double sum = 0;
    for (int64_t k = 0; k < lane.length; k++) sum += ref_real(&self->x, ref_in_lane(lane, k));
    const double mean = self->subtracts_mean ? sum / (double)lane.length : 0;
    double squares = 0;
    for (int64_t k = 0; k < lane.length; k++) {
        const double deviation = ref_real(&self->x, ref_in_lane(lane, k)) - mean;
        squares += deviation * deviation;
    }
    const double spread = self->op == TN_OP_L2_NORM
                              ? sqrt(tn_clamp(squares, self->epsilon, INFINITY))
                              : sqrt(squares / (double)lane.length + self->epsilon);
    for (int64_t k = 0; k < lane.length; k++) {
        const int64_t i = ref_in_lane(lane, k);
        const double normal = (ref_real(&self->x, i) - mean) / spread;
        const double gamma = parameter(self, &self->gamma, i, 1);
        ref_set_real(&self->y, i, normal * gamma + parameter(self, &self->beta, i, 0));
    }
}

static void normalise_quantized(const norm* self, ref_lane lane) {
    const float scale = self->x.tensor->scale;
    const float count = (float)lane.length;
    int64_t sum = 0;
    for (int64_t k = 0; self->subtracts_mean && k < lane.length; k++) {
        sum += ref_centred(&self->x, ref_in_lane(lane, k));
    }
    // The mean's whole part is taken off in integers, so that the variance does not cancel.
    const int64_t whole = sum / lane.length;
    const float fraction = (float)(sum % lane.length) / count;
    int64_t squares = 0;
    for (int64_t k = 0; k < lane.length; k++) {
        const int64_t deviation = ref_centred(&self->x, ref_in_lane(lane, k)) - whole;
        squares += deviation * deviation;
    }
    const float variance = fmaxf((float)squares / count - fraction * fraction, 0);
    const float square = self->op == TN_OP_L2_NORM
                             ? fmaxf((float)squares * (scale * scale), self->epsilon)
                             : variance * (scale * scale) + self->epsilon;
    const float factor = scale / sqrtf(square);
    for (int64_t k = 0; k < lane.length; k++) {
        const int64_t i = ref_in_lane(lane, k);
        const float normal = ((float)(ref_centred(&self->x, i) - whole) - fraction) * factor;
        const float gamma = (float)parameter(self, &self->gamma, i, 1);
        ref_set_real(&self->y, i, normal * gamma + (float)parameter(self, &self->beta, i, 0));
    }
}

static ref_lanes norm_lanes(const tn_node* node) {
    const tn_tensor* x = node->inputs[0];
    if (node->op == TN_OP_INSTANCE_NORM) return ref_lanes_over(x, 1, x->rank - 1);
    if (node->op == TN_OP_L2_NORM) return ref_lanes_along(x, node->norm->axis);
    return ref_lanes_over(x, (uint32_t)node->norm->axis, x->rank);
}

tn_status ref_norm(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const norm self = {
        .op = node->op,
        .epsilon = node->norm->epsilon,
        .subtracts_mean = node->op == TN_OP_INSTANCE_NORM || node->op == TN_OP_LAYER_NORM,
        .x = ref_input(node, execution, 0),
        .gamma = ref_input(node, execution, 1),
        .beta = ref_input(node, execution, 2),
        .y = ref_output(node, execution, 0),
    };
    const ref_lanes lanes = norm_lanes(node);
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        if (self.x.is_quantized) {
            normalise_quantized(&self, ref_lane_at(&lanes, lane));
        } else {
            normalise_real(&self, ref_lane_at(&lanes, lane));
        }
    }
    return TN_OK;
}

/// Walks the window around `position`, with offsets from the element there.
static ref_walk window_around(const tn_lrn_desc* desc, const ref_view* x,
                              const tn_index* position) {
    const uint32_t first_axis = desc->within_channel ? 1 : x->tensor->rank - 1;
    const uint32_t end_axis = desc->within_channel ? 3 : x->tensor->rank;
    ref_walk window = ref_walk_start();
    for (uint32_t axis = first_axis; axis < end_axis; axis++) {
        const tn_range inside = {0, x->tensor->dims[axis] - 1};
        const int64_t first = tn_saturate(position->at[axis] - desc->before, inside);
        const int64_t last = tn_saturate(position->at[axis] + desc->after, inside);
        ref_walk_add(&window, last - first + 1, ref_stride(x->tensor, axis));
        window.offset[0] += (first - position->at[axis]) * ref_stride(x->tensor, axis);
    }
    return window;
}

/// What element `i` is divided by.
static double response_real(const tn_lrn_desc* desc, const ref_view* x, int64_t i,
                            ref_walk* window) {
    double squares = 0;
    for (int64_t k = 0; k < window->count; k++, ref_walk_next(window)) {
        const double value = ref_real(x, i + window->offset[0]);
        squares += value * value;
    }
    return pow(desc->bias + desc->alpha * squares, desc->beta);
}

static float response_quantized(const tn_lrn_desc* desc, const ref_view* x, int64_t i,
                                ref_walk* window) {
    int64_t squares = 0;
    for (int64_t k = 0; k < window->count; k++, ref_walk_next(window)) {
        const int64_t value = ref_centred(x, i + window->offset[0]);
        squares += value * value;
    }
    const float scale = x->tensor->scale;
    const float base = (float)squares * (scale * scale) * desc->alpha + desc->bias;
    return tn_power_by_roots(base, desc->beta);
}

tn_status ref_local_response_norm(const tn_node* node, const tn_execution* execution,
                                  tn_message* why) {
    const tn_lrn_desc* desc = node->lrn;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    tn_index position = {{0}};
    int64_t i = 0;
    do {
        TN_TRY(ref_check_cancel(execution, why));
        ref_walk window = window_around(desc, &x, &position);
        const double response = x.is_quantized ? response_quantized(desc, &x, i, &window)
                                               : response_real(desc, &x, i, &window);
        ref_set_real(&y, i, ref_real(&x, i) / response);
        i++;
    } while (tn_index_next(&position, x.tensor));
    return TN_OK;
}
