#include "elementwise/axes.h"

uint32_t gpu_merge_axes(const tn_node* node, gpu_axis out_axes[TN_MAX_RANK]) {
    const tn_tensor* y = node->outputs[0];
    int32_t covered[3] = {1, 1, 1};
    uint32_t count = 0;
    for (uint32_t back = 1; back <= y->rank; back++) {
        gpu_axis axis = {(int32_t)y->dims[y->rank - back]};
        if (axis.size == 1) continue;
        bool merges = count > 0;
        for (uint32_t i = 0; i < node->input_count && i < TN_COUNT(covered); i++) {
            const tn_tensor* x = node->inputs[i];
            if (back <= x->rank && x->dims[x->rank - back] != 1) {
                axis.strides[i] = covered[i];
                covered[i] *= axis.size;
            }
            merges = merges && (axis.strides[i] == 0) == (out_axes[count - 1].strides[i] == 0);
        }
        if (merges) {
            out_axes[count - 1].size *= axis.size;
        } else {
            out_axes[count++] = axis;
        }
    }
    for (uint32_t i = count; i < TN_MAX_RANK; i++) out_axes[i] = (gpu_axis){1};
    return count > 0 ? count : 1;
}
