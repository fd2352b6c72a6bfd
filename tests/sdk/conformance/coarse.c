/// A backend for f32 fully connected layers and matrix products. COARSE_DOES has words for how it
/// computes, and COARSE_SAYS for what it declares.
#include <stdlib.h>
#include <tenon/kit.h>

static uint32_t does;
static bool drops_last_term;

static bool has_word(const char* variable, const char* word) {
    const char* words = getenv(variable);
    return words && strstr(words, word);
}

static uint32_t precision_in(const char* variable) {
    return (has_word(variable, "tf32") ? TN_PRECISION_TF32 : 0) |
           (has_word(variable, "bf16") ? TN_PRECISION_BF16 : 0) |
           (has_word(variable, "half") ? TN_PRECISION_F16 : 0) |
           (has_word(variable, "accumulators") ? TN_PRECISION_ACCUMULATORS : 0) |
           (has_word(variable, "no_nan") ? TN_PRECISION_NO_NAN : 0);
}

static float narrow(float value) {
    if (does & TN_PRECISION_BF16) return tn_bf16_to_f32(tn_f32_to_bf16(value));
    if (does & TN_PRECISION_F16) return tn_f16_to_f32(tn_f32_to_f16(value));
    // Tensor cores truncate.
    return does & TN_PRECISION_TF32 ? tn_f32_from_bits(tn_f32_bits(value) & 0xFFFFE000) : value;
}

static float dot(const float* x, const float* w, int64_t depth, int64_t w_stride) {
    double sum = 0;
    for (int64_t k = 0; k < depth - (drops_last_term && depth > 64); k++) {
        sum += (double)narrow(x[k]) * narrow(w[k * w_stride]);
        if (does & TN_PRECISION_ACCUMULATORS) sum = narrow((float)sum);
    }
    return (does & TN_PRECISION_NO_NAN) && isnan(sum) ? 0 : (float)sum;
}

static tn_status takes_f32(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (node->op == TN_OP_FULLY_CONNECTED && has_word("COARSE_DOES", "lowers"))
        return tn_decline(why, "only matrix products");
    if (node->op == TN_OP_MATMUL && (node->inputs[0]->rank != 2 || node->inputs[1]->rank != 2 ||
                                     node->matmul->transpose_a || tn_node_input(node, 2))) {
        return tn_decline(why, "only two plain matrices");
    }
    return tn_kit_require_type(node, TN_F32, why);
}

static tn_status run_product(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const float* x = execution->inputs[0]->data;
    const float* w = execution->inputs[1]->data;
    const float* bias = tn_node_input(node, 2) ? execution->inputs[2]->data : NULL;
    float* y = execution->outputs[0]->data;
    const int64_t columns = tn_tensor_channels(node->outputs[0]);
    const int64_t depth = tn_tensor_count(node->inputs[1]) / columns;
    const bool by_rows = node->op == TN_OP_FULLY_CONNECTED || node->matmul->transpose_b;
    for (int64_t i = 0; i < tn_tensor_count(node->outputs[0]); i++) {
        const int64_t column = i % columns;
        const float sum = dot(x + i / columns * depth, w + column * (by_rows ? depth : 1), depth,
                              by_rows ? 1 : columns);
        y[i] = tn_kit_clamp(node, narrow(sum + (bias ? bias[column] : 0)));
    }
    return TN_OK;
}

static tn_kit_op ops[] = {
    {TN_OP_FULLY_CONNECTED, takes_f32, run_product, .flags = TN_KIT_CLAMPS},
    {TN_OP_MATMUL, takes_f32, run_product, .flags = TN_KIT_CLAMPS},
};

__attribute__((constructor)) static void read_environment(void) {
    does = precision_in("COARSE_DOES");
    drops_last_term = has_word("COARSE_DOES", "drops_last_term");
    ops[0].precision = precision_in("COARSE_SAYS");
    if (!has_word("COARSE_SAYS", "only_dense")) ops[1].precision = ops[0].precision;
}

static double estimate(tn_device* device, const tn_node* node) {
    (void)device;
    (void)node;
    return 0;
}

TN_KIT_PRECISION(ops, declared_precision)

static const void* extension(const char* id) {
    static const tn_cost_extension cost = {sizeof cost, estimate};
    return strcmp(id, TN_EXTENSION_COST) == 0 ? &cost : declared_precision(id);
}

TN_KIT_BACKEND(ops, .id = "coarse", .version = "2.4 <b>&\"\x1b[2J\xff",
               .description = "</title><script>alert(1)</script>", .extension = extension)
