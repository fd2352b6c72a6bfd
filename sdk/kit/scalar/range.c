#include <tenon/kit/elements.h>
#include <tenon/kit/kernels.h>

tn_status tn_kit_range(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_dtype dtype = node->outputs[0]->dtype;
    const size_t count = (size_t)node->outputs[0]->dims[0];
    void* y = execution->outputs[0]->data;
    if (tn_dtype_is_float(dtype)) {
        const double start = tn_get_real(node->inputs[0], execution->inputs[0]->data, 0);
        const double step = tn_get_real(node->inputs[1], execution->inputs[1]->data, 0);
        for (size_t i = 0; i < count; i++) tn_set_float(dtype, y, i, start + (double)i * step);
        return TN_OK;
    }
    const uint64_t start = (uint64_t)tn_get_integer(dtype, execution->inputs[0]->data, 0);
    const uint64_t step = (uint64_t)tn_get_integer(dtype, execution->inputs[1]->data, 0);
    for (size_t i = 0; i < count; i++) tn_set_integer(dtype, y, i, (int64_t)(start + i * step));
    return TN_OK;
}
