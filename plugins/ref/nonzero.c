#include "kernels.h"

tn_status ref_nonzero(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_tensor* x = node->inputs[0];
    const int64_t size = tn_tensor_count(x);
    int64_t* positions = execution->outputs[0]->data;
    int64_t count = 0;
    for (int64_t i = 0; i < size; i++) {
        positions[i] = 0;
        if (tn_get_real(x, execution->inputs[0]->data, (size_t)i) != 0) positions[count++] = i;
    }
    *(int64_t*)execution->outputs[1]->data = count;
    return TN_OK;
}
