/// Weights that are quantized in blocks. The product never rounds x.
#include "kernels.h"

static int32_t code_at(const tn_blocks_desc* desc, const uint8_t* row, int64_t k) {
    const int64_t bit = k * desc->bits;
    const int32_t code = row[bit / 8] >> (bit % 8) & ((1 << desc->bits) - 1);
    const int32_t sign = desc->is_signed ? 1 << (desc->bits - 1) : 0;
    return (code ^ sign) - sign;
}

/// Dequantizes row `n` into the scratch, and returns that.
static const float* dequantize_row(const tn_node* node, const tn_execution* execution, int64_t n) {
    const tn_blocks_desc* desc = node->blocks;
    const ref_view codes = ref_input(node, execution, 1);
    const ref_view scales = ref_input(node, execution, 2);
    const ref_view zero_points = ref_input(node, execution, 3);
    const uint8_t* row = (const uint8_t*)codes.data + n * codes.tensor->dims[1];
    const int32_t implied_zero = desc->is_signed ? 0 : 1 << (desc->bits - 1);
    float* weights = execution->scratch->data;
    for (int64_t k = 0, block = n * scales.tensor->dims[1]; k < desc->depth; block++) {
        const float scale = (float)ref_real(&scales, block);
        const float zero = (float)ref_real_or(&zero_points, block, implied_zero);
        for (const int64_t end = k + desc->block_size; k < end && k < desc->depth; k++) {
            weights[k] = ((float)code_at(desc, row, k) - zero) * scale;
        }
    }
    return weights;
}

size_t ref_blocks_scratch(const tn_node* node) {
    return (size_t)node->blocks->depth * sizeof(float);
}

tn_status ref_block_matmul(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view x = ref_input(node, execution, 0);
    const ref_view bias = ref_input(node, execution, 4);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t depth = node->blocks->depth;
    const int64_t rows = tn_tensor_count(x.tensor) / depth;
    const int64_t columns = tn_tensor_channels(y.tensor);
    for (int64_t column = 0; column < columns; column++) {
        TN_TRY(ref_check_cancel(execution, why));
        const float* weights = dequantize_row(node, execution, column);
        for (int64_t row = 0; row < rows; row++) {
            double sum = 0;
            for (int64_t k = 0; k < depth; k++) sum += ref_real(&x, row * depth + k) * weights[k];
            ref_set_real(&y, row * columns + column, sum + ref_real_or(&bias, column, 0));
        }
    }
    return TN_OK;
}

tn_status ref_block_gather(const tn_node* node, const tn_execution* execution, tn_message* why) {
    const ref_view indices = ref_input(node, execution, 0);
    const ref_view y = ref_output(node, execution, 0);
    const int64_t depth = node->blocks->depth;
    const int64_t picks = tn_tensor_count(indices.tensor);
    for (int64_t pick = 0; pick < picks; pick++) {
        int64_t position = 0;
        TN_TRY(ref_read_index(&indices, pick, node->inputs[1], 0, &position, why));
        const float* weights = dequantize_row(node, execution, position);
        for (int64_t k = 0; k < depth; k++) ref_set_real(&y, pick * depth + k, weights[k]);
    }
    return TN_OK;
}
