#include <tenon/kit/arithmetic.h>

#include "kernels.h"
#include "scalar/cache.h"

typedef struct attention {
    const tn_attention_desc* desc;
    ref_view q;
    ref_view k;
    ref_view v;
    ref_view mask;
    ref_view condition;
    ref_view y;
    tn_index mask_strides;
    tn_index condition_strides;
    tn_key_extent keys;  ///< Of the current batch entry.
    double* weights;     ///< One for each key.
} attention;

size_t ref_attention_scratch(const tn_node* node) {
    return (size_t)node->inputs[1]->dims[2] * sizeof(double);
}

/// The score of a row of q against a row of k. `at` is their place in [B, H, S, T].
static double score(const attention* self, int64_t query, int64_t key, const tn_index* at) {
    const tn_attention_desc* desc = self->desc;
    const int64_t age = at->at[2] + self->keys.causal_offset - at->at[3];
    if (desc->causal && (age < 0 || (desc->window && age >= desc->window))) return -INFINITY;
    const int64_t depth = self->q.tensor->dims[3];
    double value = 0;
    for (int64_t d = 0; d < depth; d++) {
        value += ref_real(&self->q, query * depth + d) * ref_real(&self->k, key * depth + d);
    }
    value *= desc->scale;
    if (desc->softcap != 0) value = desc->softcap * tanh(value / desc->softcap);
    if (self->condition.tensor) {
        const int64_t place = tn_index_offset(at, &self->condition_strides, 4);
        if (!ref_raw(&self->condition, place) == !desc->fills_where_true) value = desc->fill;
    }
    value += ref_real_or(&self->mask, tn_index_offset(at, &self->mask_strides, 4), 0);
    const bool rounds = desc->nan_rows && self->mask.tensor && self->q.tensor->dtype != TN_F64;
    return rounds ? (float)value : value;
}

static void attend(const attention* self, int64_t query) {
    const int64_t* dims = self->q.tensor->dims;
    const int64_t groups = self->k.tensor->dims[1];
    tn_index at = {{query / dims[2] / dims[1], query / dims[2] % dims[1], query % dims[2]}};
    const int64_t first_key =
        (at.at[0] * groups + at.at[1] / (dims[1] / groups)) * self->k.tensor->dims[2];

    double largest = -INFINITY;
    for (int64_t t = 0; t < self->keys.length; t++) {
        at.at[3] = t;
        self->weights[t] = score(self, query, first_key + t, &at);
        largest = tn_binary_real(TN_BINARY_MAX, largest, self->weights[t]);
    }
    const int32_t nan_rows = self->desc->nan_rows;
    const bool is_blind = largest == -INFINITY && nan_rows == TN_NAN_ROWS_ZERO_IF_MASKED;
    const int64_t visible = is_blind ? 0 : self->keys.length;
    double total = 0;
    for (int64_t t = 0; t < visible; t++) {
        self->weights[t] = exp(self->weights[t] - largest);
        total += self->weights[t];
    }
    if (isnan(total) && nan_rows == TN_NAN_ROWS_ZERO_WEIGHTS) {
        for (int64_t t = 0; t < visible; t++) self->weights[t] = 0;
        total = 1;
    }
    const int64_t width = self->v.tensor->dims[3];
    for (int64_t e = 0; e < width; e++) {
        double sum = 0;
        for (int64_t t = 0; t < visible; t++) {
            sum += self->weights[t] * ref_real(&self->v, (first_key + t) * width + e);
        }
        ref_set_real(&self->y, query * width + e, visible ? sum / total : 0);
    }
}

tn_status ref_attention(const tn_node* node, const tn_execution* execution, tn_message* why) {
    attention self = {
        .desc = node->attention,
        .q = ref_input(node, execution, 0),
        .k = ref_input(node, execution, 1),
        .v = ref_input(node, execution, 2),
        .mask = ref_input(node, execution, 3),
        .condition = ref_input(node, execution, 4),
        .y = ref_output(node, execution, 0),
    };
    const int32_t* lengths = tn_node_input(node, 5) ? execution->inputs[5]->data : NULL;
    TN_TRY(tn_scalar_check_lengths(node, lengths, why));
    if (node->inputs[1]->dims[2]) self.weights = execution->scratch->data;
    if (self.mask.tensor) self.mask_strides = tn_broadcast_strides(self.mask.tensor, 4);
    if (self.condition.tensor) {
        self.condition_strides = tn_broadcast_strides(self.condition.tensor, 4);
    }
    const int64_t queries = tn_dims_product(node->inputs[0], 0, 3);
    for (int64_t query = 0; query < queries; query++) {
        TN_TRY(ref_check_cancel(execution, why));
        const int64_t batch = query / tn_dims_product(node->inputs[0], 1, 3);
        self.keys = tn_key_extent_of(node, lengths, batch);
        attend(&self, query);
    }
    return TN_OK;
}
