#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

/// Result j is the number of elements whose running count is at most j, which a binary search
/// finds. Fewer backends have a scatter, and one that keeps its updates in order is not parallel.
bool tn_lower_nonzero(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const int64_t size = tn_tensor_count(node->inputs[0]);
    if (!size) {
        out_outputs[0] = tn_empty(builder, node->outputs[0]);
        out_outputs[1] = tn_integer(builder, TN_I64, 0);
        return true;
    }
    const tn_tensor* slots = tn_iota(builder, TN_I32, size, 0, 1);
    const tn_tensor* flags = tn_cast(builder, TN_RESHAPE(builder, node->inputs[0], size), TN_BOOL);
    flags = tn_cast(builder, flags, TN_I32);
    const tn_tensor* counts =
        tn_build_op(builder, TN_OP_CUMSUM, TN_DESC(tn_cumsum_desc, .axis = 0), 1, &flags);

    const tn_tensor* zero = tn_integer(builder, TN_I32, 0);
    const tn_tensor* last = tn_integer(builder, TN_I32, size - 1);
    const tn_tensor* found = zero;
    int64_t step = 1;
    while (step <= size / 2) step *= 2;
    for (; step; step /= 2) {
        const tn_tensor* probe = tn_plus(builder, found, (double)(step - 1));
        probe = tn_binary(builder, TN_BINARY_MIN, probe, last);
        const tn_tensor* is_past = tn_build_compare(builder, TN_COMPARE_LESS, slots,
                                                    tn_build_gather(builder, counts, probe, 0));
        found = tn_build_select(builder, is_past, found, tn_plus(builder, probe, 1));
    }
    const tn_tensor* total =
        tn_reshape(builder, tn_narrow(builder, counts, 0, size - 1, 1), 0, NULL);
    const tn_tensor* is_used = tn_build_compare(builder, TN_COMPARE_LESS, slots, total);
    out_outputs[0] = tn_cast(builder, tn_build_select(builder, is_used, found, zero), TN_I64);
    out_outputs[1] = tn_cast(builder, total, TN_I64);
    return true;
}
