#include <tenon/kit/elements.h>
#include <tenon/kit/kernels.h>

static tn_status reject(const tn_node* node, const void* data, size_t index, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    char value[32];
    if (tn_dtype_is_float(x->dtype) || tn_is_quantized(x)) {
        snprintf(value, sizeof value, "%g", tn_get_real(x, data, index));
    } else {
        snprintf(value, sizeof value, "%lld", (long long)tn_get_integer(x->dtype, data, index));
    }
    switch (node->check->kind) {
        case TN_CHECK_INDEX: return tn_fail(why, TN_INVALID, "index %s is negative", value);
        case TN_CHECK_EXPONENT: return tn_fail(why, TN_INVALID, "exponent %s is negative", value);
        case TN_CHECK_RADICAND: return tn_fail(why, TN_INVALID, "%s has no square root", value);
        default: return tn_fail(why, TN_INVALID, "division by zero");
    }
}

tn_status tn_kit_check(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const void* data = execution->inputs[0]->data;
    const bool is_divisor = node->check->kind == TN_CHECK_DIVISOR;
    const size_t count = (size_t)tn_tensor_count(x);
    for (size_t i = 0; i < count; i++) {
        const double value = tn_get_real(x, data, i);
        if (is_divisor ? value == 0 : value < 0) return reject(node, data, i, why);
    }
    memmove(execution->outputs[0]->data, data, tn_tensor_bytes(x));
    return TN_OK;
}
