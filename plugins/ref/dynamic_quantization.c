/// The ops whose scales and zero points are operands.
#include "kernels.h"
#include "range.h"

tn_status ref_dynamic_quantize(const tn_node* node, const tn_execution* execution,
                               tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const ref_view scale = ref_output(node, execution, 1);
    const ref_view zero_point = ref_output(node, execution, 2);
    const int64_t count = tn_tensor_count(x.tensor);
    ref_range range = {0};
    for (int64_t i = 0; i < count; i++) ref_range_include(&range, (float)ref_real(&x, i));
    const float step = ref_range_step(&range);
    ref_set_real(&scale, 0, step);
    ref_set_real(&zero_point, 0, nearbyintf(-range.min / step));
    const float zero = (float)ref_raw(&zero_point, 0);
    for (int64_t i = 0; i < count; i++) {
        ref_set_real(&y, i, nearbyintf((float)ref_real(&x, i) / step) + zero);
    }
    return TN_OK;
}

tn_status ref_matmul_integer(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view a = ref_input(node, execution, 0);
    const ref_view b = ref_input(node, execution, 1);
    const ref_view zero_point = ref_input(node, execution, 2);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t zero = ref_raw(&zero_point, 0);
    const int64_t depth = b.tensor->dims[0];
    const int64_t columns = b.tensor->dims[1];
    const int64_t count = tn_tensor_count(y.tensor);
    for (int64_t i = 0; i < count; i++) {
        TN_TRY(ref_check_cancel(execution, why));
        const int64_t row = i / columns * depth;
        const int64_t column = i % columns;
        const int64_t b_zero = ref_zero_point(&b, column);
        int64_t sum = 0;
        for (int64_t k = 0; k < depth; k++) {
            sum += (ref_raw(&a, row + k) - zero) * (ref_raw(&b, k * columns + column) - b_zero);
        }
        ref_set_wrapped(&y, i, sum);
    }
    return TN_OK;
}
