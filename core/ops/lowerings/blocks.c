/// Weights that are quantized in blocks, as f32. Those of a product fold if they are constants.
#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

enum { BYTE_VALUES = 256, MOST_CODES_PER_BYTE = 4 };

/// The first `depth` codes in each row of `bytes`, less `zero`, as f32. A look-up needs no integer
/// arithmetic of a backend.
static const tn_tensor* unpack(tn_builder* builder, const tn_blocks_desc* desc,
                               const tn_tensor* bytes, int32_t zero) {
    const int32_t per_byte = 8 / desc->bits;
    const int32_t sign = desc->is_signed ? 1 << (desc->bits - 1) : 0;
    float values[BYTE_VALUES * MOST_CODES_PER_BYTE];
    for (int32_t i = 0; i < BYTE_VALUES * per_byte; i++) {
        const int32_t code = i / per_byte >> (i % per_byte * desc->bits) & ((1 << desc->bits) - 1);
        values[i] = (float)((code ^ sign) - sign - zero);
    }
    const tn_tensor* table =
        tn_build_constant(builder, TN_F32, 2, (int64_t[]){BYTE_VALUES, per_byte}, values);
    const tn_tensor* codes = tn_build_gather(builder, table, tn_cast(builder, bytes, TN_I32), 0);
    if (bytes->dims[1] * per_byte == desc->depth) return codes;
    codes = TN_RESHAPE(builder, codes, bytes->dims[0], bytes->dims[1] * per_byte);
    return tn_narrow(builder, codes, 1, 0, desc->depth);
}

static bool has_whole_blocks(const tn_blocks_desc* desc) {
    return desc->depth % desc->block_size == 0;
}

/// Scales or zero points as f32 that broadcasts to [rows, blocks, block size]; or as [rows, depth]
/// if the last block is short.
static const tn_tensor* spread(tn_builder* builder, const tn_blocks_desc* desc,
                               const tn_tensor* per_block) {
    const tn_tensor* values = tn_cast(builder, per_block, TN_F32);
    if (has_whole_blocks(desc)) {
        return TN_RESHAPE(builder, values, per_block->dims[0], per_block->dims[1], 1);
    }
    const int64_t depth = desc->depth;
    int64_t* blocks = tn_table_room(builder, 1, depth, sizeof *blocks);
    for (int64_t k = 0; blocks && k < depth; k++) blocks[k] = k / desc->block_size;
    return tn_build_gather(builder, values, tn_integers(builder, TN_I32, 1, &depth, blocks), 1);
}

/// The matrix whose codes, scales and zero points are `parts`.
static const tn_tensor* dequantize(tn_builder* builder, const tn_blocks_desc* desc,
                                   const tn_tensor* const parts[3]) {
    const int64_t rows = parts[0]->dims[0];
    const int32_t zero = parts[2] || desc->is_signed ? 0 : 1 << (desc->bits - 1);
    const tn_tensor* w = unpack(builder, desc, parts[0], zero);
    w = has_whole_blocks(desc) ? TN_RESHAPE(builder, w, rows, parts[1]->dims[1], desc->block_size)
                               : TN_RESHAPE(builder, w, rows, desc->depth);
    if (parts[2]) w = tn_sub(builder, w, spread(builder, desc, parts[2]));
    w = tn_mul(builder, w, spread(builder, desc, parts[1]));
    return TN_RESHAPE(builder, w, rows, desc->depth);
}

bool tn_lower_block_matmul(tn_builder* builder, const tn_node* node,
                           const tn_tensor** out_outputs) {
    const tn_tensor* parts[] = {node->inputs[1], node->inputs[2], tn_node_input(node, 3)};
    const tn_tensor* weights = dequantize(builder, node->blocks, parts);
    out_outputs[0] = tn_dense(builder, node->inputs[0], weights, tn_node_input(node, 4));
    return true;
}

/// Only the rows that are taken are unpacked.
bool tn_lower_block_gather(tn_builder* builder, const tn_node* node,
                           const tn_tensor** out_outputs) {
    const tn_tensor* indices =
        TN_RESHAPE(builder, node->inputs[0], tn_tensor_count(node->inputs[0]));
    const tn_tensor* parts[3] = {0};
    parts[0] = tn_build_gather(builder, node->inputs[1], indices, 0);
    parts[1] = tn_build_gather(builder, node->inputs[2], indices, 0);
    if (tn_node_input(node, 3)) parts[2] = tn_build_gather(builder, node->inputs[3], indices, 0);
    const tn_tensor* rows = dequantize(builder, node->blocks, parts);
    out_outputs[0] = tn_reshape_as(builder, rows, node->outputs[0]);
    return true;
}
