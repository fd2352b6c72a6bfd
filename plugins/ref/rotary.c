#include "kernels.h"

tn_status ref_rotary(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view cosines = ref_input(node, execution, 1);
    const ref_view sines = ref_input(node, execution, 2);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t width = tn_tensor_channels(x.tensor);
    const int64_t half = width / 2;
    const int64_t count = tn_tensor_count(x.tensor);
    for (int64_t i = 0; i < count; i++) {
        const double turned = i % width >= half ? ref_real(&x, i - half) : -ref_real(&x, i + half);
        const double cosine = ref_real(&cosines, tn_broadcast_offset(cosines.tensor, x.tensor, i));
        const double sine = ref_real(&sines, tn_broadcast_offset(sines.tensor, x.tensor, i));
        ref_set_real(&y, i, ref_real(&x, i) * cosine + turned * sine);
    }
    return TN_OK;
}
