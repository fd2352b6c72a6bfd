#include <tenon/numerics/random.h>

#include "kernels.h"

tn_status ref_random(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view key = ref_input(node, execution, 0);
    const uint64_t stream = tn_random_mix((uint64_t)ref_raw(&key, 0));
    const bool is_normal = node->random->kind == TN_RANDOM_NORMAL;
    int32_t quantiles[TN_QUANTILE_COUNT];
    if (is_normal) tn_random_quantiles(quantiles);
    float* y = execution->outputs[0]->data;
    const int64_t count = tn_tensor_count(node->outputs[0]);
    for (int64_t i = 0; i < count; i++) {
        const int32_t bits = tn_random_bits(stream, (uint64_t)i);
        y[i] = is_normal ? tn_random_normal(bits, quantiles) : tn_random_uniform(bits);
    }
    return TN_OK;
}
