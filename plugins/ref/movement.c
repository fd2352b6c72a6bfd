/// The ops that copy, join, pad and make tensors.
#include "kernels.h"

tn_status ref_copy(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const size_t bytes = tn_tensor_bytes(node->outputs[0]);
    if (bytes) memmove(execution->outputs[0]->data, execution->inputs[0]->data, bytes);
    return TN_OK;
}

/// CONCAT, STACK and SPLIT. In all three, each part is its share of every row of the whole.
tn_status ref_parts(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const bool splits = node->op == TN_OP_SPLIT;
    const ref_view whole = (splits ? ref_input : ref_output)(node, execution, 0);
    const uint32_t axis = (uint32_t)node->along->axis;
    const int64_t rows = tn_dims_product(whole.tensor, 0, axis);
    const int64_t width = tn_dims_product(whole.tensor, axis, whole.tensor->rank);
    int64_t column = 0;
    for (uint32_t k = 0; k < (splits ? node->output_count : node->input_count); k++) {
        const ref_view part = (splits ? ref_output : ref_input)(node, execution, k);
        const int64_t share = tn_dims_product(part.tensor, axis, part.tensor->rank);
        for (int64_t row = 0; row < rows; row++) {
            if (splits) {
                ref_move(&part, row * share, &whole, row * width + column, share);
            } else {
                ref_move(&whole, row * width + column, &part, row * share, share);
            }
        }
        column += share;
    }
    return TN_OK;
}

/// The element of x that y shows at `position`; -1 for the constant.
static int64_t padded_element(const tn_pad_desc* pad, const tn_tensor* x,
                              const tn_index* position) {
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < x->rank; axis++) {
        const int64_t source =
            tn_padded_source(pad->mode, position->at[axis] - pad->before[axis], x->dims[axis]);
        if (source < 0) return -1;
        offset = offset * x->dims[axis] + source;
    }
    return offset;
}

tn_status ref_pad(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view value = ref_input(node, execution, 1);
    const ref_view y = ref_output(node, execution, 0);
    // The innermost axes that have no padding move as one block.
    tn_tensor outer_x = *x.tensor;
    tn_tensor outer_y = *y.tensor;
    while (outer_y.rank && outer_x.dims[outer_y.rank - 1] == outer_y.dims[outer_y.rank - 1]) {
        outer_x.rank = --outer_y.rank;
    }
    const int64_t block = tn_dims_product(y.tensor, outer_y.rank, y.tensor->rank);
    tn_index position = {{0}};
    int64_t target = 0;
    do {
        const int64_t source = padded_element(node->pad, &outer_x, &position);
        if (source >= 0) ref_move(&y, target, &x, source * block, block);
        for (int64_t i = target; source < 0 && i < target + block; i++) {
            if (value.tensor) {
                ref_move(&y, i, &value, 0, 1);
            } else {
                ref_set_real(&y, i, 0);
            }
        }
        target += block;
    } while (tn_index_next(&position, &outer_y));
    return TN_OK;
}

/// The pixel of `space` that is at `position` of the batched tensor; -1 if that is padding.
static int64_t pixel_in_space(const tn_batch_space_desc* desc, const tn_tensor* space,
                              const tn_index* position) {
    int64_t phases = position->at[0] / space->dims[0];
    int64_t pixel = 0;
    int64_t stride = 1;
    for (uint32_t axis = space->rank - 2; axis >= 1; axis--) {
        const int64_t block = desc->block[axis - 1];
        const int64_t at = position->at[axis] * block + phases % block - desc->before[axis - 1];
        if (at < 0 || at >= space->dims[axis]) return -1;
        pixel += at * stride;
        stride *= space->dims[axis];
        phases /= block;
    }
    return position->at[0] % space->dims[0] * stride + pixel;
}

/// SPACE_TO_BATCH and BATCH_TO_SPACE, which pair the same pixels.
tn_status ref_batch_space(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view x = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const bool to_batch = node->op == TN_OP_SPACE_TO_BATCH;
    const tn_tensor* space = to_batch ? x.tensor : y.tensor;
    const int64_t channels = tn_tensor_channels(space);
    tn_tensor batched_pixels = to_batch ? *y.tensor : *x.tensor;
    batched_pixels.rank--;
    tn_index position = {{0}};
    int64_t batched = 0;
    do {
        const int64_t pixel = pixel_in_space(node->batch_space, space, &position);
        if (pixel >= 0 && to_batch) {
            ref_move(&y, batched, &x, pixel * channels, channels);
        } else if (pixel >= 0) {
            ref_move(&y, pixel * channels, &x, batched, channels);
        } else if (to_batch) {
            for (int64_t c = 0; c < channels; c++) ref_set_real(&y, batched + c, 0);
        }
        batched += channels;
    } while (tn_index_next(&position, &batched_pixels));
    return TN_OK;
}

tn_status ref_shape(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const tn_tensor* x = node->inputs[0];
    const ref_view y = ref_output(node, execution, 0);
    for (uint32_t axis = 0; axis < x->rank; axis++) ref_set_wrapped(&y, axis, x->dims[axis]);
    return TN_OK;
}

tn_status ref_rank(const tn_node* node, const tn_execution* execution, tn_message* why) {
    (void)why;
    const ref_view y = ref_output(node, execution, 0);
    ref_set_wrapped(&y, 0, node->inputs[0]->rank);
    return TN_OK;
}
