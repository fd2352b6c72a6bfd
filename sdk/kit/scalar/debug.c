#include <tenon/kit/elements.h>
#include <tenon/kit/kernels.h>

tn_status tn_kit_debug(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    tn_tensor seen = *node->inputs[0];
    seen.data = execution->inputs[0]->data;
    tn_debug_report report = {sizeof report, node->name, &seen, NAN, NAN};
    const size_t count = (size_t)tn_tensor_count(&seen);
    for (size_t i = 0; i < count; i++) {
        const double value = tn_get_real(&seen, seen.data, i);
        report.min = fmin(report.min, value);
        report.max = fmax(report.max, value);
    }
    execution->debug(execution, &report);
    memmove(execution->outputs[0]->data, seen.data, tn_tensor_bytes(&seen));
    return TN_OK;
}
