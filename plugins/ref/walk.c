#include "walk.h"

static bool continues_last_axis(const ref_walk* walk, int64_t size, const int64_t* strides) {
    if (walk->rank == 0) return false;
    for (int k = 0; k < REF_WALK_OPERANDS; k++) {
        if (walk->strides[walk->rank - 1][k] != size * strides[k]) return false;
    }
    return true;
}

void ref_walk_add_strides(ref_walk* walk, int64_t size, const int64_t strides[REF_WALK_OPERANDS]) {
    if (size == 1) return;
    if (!continues_last_axis(walk, size, strides)) walk->dims[walk->rank++] = 1;
    walk->dims[walk->rank - 1] *= size;
    memcpy(walk->strides[walk->rank - 1], strides, sizeof walk->strides[0]);
    walk->count *= size;
}

ref_walk ref_walk_broadcast(const tn_node* node) {
    const tn_tensor* y = node->outputs[0];
    int64_t strides[TN_MAX_RANK][REF_WALK_OPERANDS] = {{0}};
    for (uint32_t k = 0; k < REF_WALK_OPERANDS; k++) {
        const tn_tensor* input = tn_node_input(node, k);
        if (!input) continue;
        const tn_index own = tn_broadcast_strides(input, y->rank);
        for (uint32_t axis = 0; axis < y->rank; axis++) strides[axis][k] = own.at[axis];
    }
    ref_walk walk = ref_walk_start();
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        ref_walk_add_strides(&walk, y->dims[axis], strides[axis]);
    }
    return walk;
}
