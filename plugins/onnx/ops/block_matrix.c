#include "block_matrix.h"

#include "handlers.h"
#include "packed.h"

enum { CODES, SCALES, ZERO_POINTS };

/// The call that computes input `index` of `call`, if it has this handler; else NULL.
static const onnx_call* producer_with(const onnx_call* call, uint32_t index,
                                      onnx_handler* handler) {
    const onnx_call* producer = call->producers[index];
    return producer && producer->op->handler == handler ? producer : NULL;
}

/// The scales or the zero points `x`, as [rows, blocks].
static const tn_tensor* for_each_block(tn_builder* builder, const tn_tensor* x, int64_t rows,
                                       uint32_t depth_axis) {
    if (x->rank == 2) return reader_by_rows(builder, x, depth_axis);
    x = tn_build_reshape(builder, x, ONNX_DIMS(tn_tensor_count(x), 1));
    return tn_build_broadcast(builder, x, ONNX_DIMS(rows, 1));
}

/// 0 unless the scales of `dequantize` are those of blocks along `depth_axis`.
static int64_t block_size_of(const onnx_call* dequantize, int32_t bits, uint32_t depth_axis) {
    const tn_tensor* scales = dequantize->inputs[SCALES];
    const int64_t* dims = dequantize->inputs[CODES]->dims;
    const int64_t depth = dims[depth_axis];
    const int64_t rows = dims[1 - depth_axis];
    const int64_t size = onnx_int(dequantize, "block_size", 0);
    const int64_t axis = onnx_int(dequantize, "axis", 1);
    const bool is_along_depth = axis == depth_axis || axis + 2 == depth_axis;
    if (size > 0 && scales->rank == 2) {
        const bool fits = is_along_depth && scales->dims[1 - depth_axis] == rows &&
                          scales->dims[depth_axis] == (depth - 1) / size + 1;
        return !fits ? 0 : size < depth ? size : depth;
    }
    if (size || bits == 8 || scales->rank > 1) return 0;
    const int64_t count = tn_tensor_count(scales);
    return count == 1 || (count == rows && !is_along_depth) ? depth : 0;
}

/// That of a packed type, or of i8 or u8; else all zeros.
static reader_packing packing_of(const Onnx__TensorProto* initializer) {
    const tn_dtype dtype = onnx_dtype(initializer->data_type);
    if (dtype == TN_I8 || dtype == TN_U8) return (reader_packing){8, dtype};
    return onnx_packing_of(initializer->data_type);
}

/// Whether `codes` is a matrix, and the block ops take it with the scaling of `dequantize`.
static bool suits_block_ops(const onnx_call* dequantize, const Onnx__TensorProto* codes) {
    const tn_tensor* scales = dequantize->inputs[SCALES];
    const tn_tensor* zero = dequantize->inputs[ZERO_POINTS];
    if (!codes || codes->n_dims != 2 || !packing_of(codes).bits || !codes->raw_data.len ||
        codes->dims[0] > ONNX_MAX_SIZE || codes->dims[1] > ONNX_MAX_SIZE) {
        return false;
    }
    if (!tn_is_constant(scales) || !tn_dtype_is_float(scales->dtype) || scales->dtype == TN_F64 ||
        onnx_type(dequantize, "output_dtype", scales->dtype) != scales->dtype) {
        return false;
    }
    return !zero || (tn_is_constant(zero) &&
                     (tn_same_shape(zero, scales) || (zero->rank < 2 && scales->rank < 2)));
}

static reader_block_matrix matrix_of(const onnx_call* dequantize, const Onnx__TensorProto* codes,
                                     uint32_t depth_axis, int64_t block_size) {
    tn_builder* builder = dequantize->builder;
    const reader_packing packing = packing_of(codes);
    const int64_t rows = codes->dims[1 - depth_axis];
    const tn_tensor* zero = dequantize->inputs[ZERO_POINTS];
    reader_block_matrix w = {{sizeof w.desc, packing.bits, (int32_t)block_size,
                              (int32_t)codes->dims[depth_axis], packing.dtype == TN_I8}};
    w.codes = reader_rows_of_codes(builder, onnx_build_packed_bytes(builder, codes), packing.bits,
                                   codes->dims, depth_axis);
    w.scales = for_each_block(builder, dequantize->inputs[SCALES], rows, depth_axis);
    if (zero) {
        w.zero_points = for_each_block(builder, zero, rows, depth_axis);
    } else if (!w.desc.is_signed) {
        w.zero_points = onnx_filled(dequantize, TN_U8, 0, 2, w.scales->dims);
    }
    return w;
}

static bool swaps_axes(const onnx_call* transpose) {
    const onnx_ints order = onnx_int_list(transpose, "perm");
    return !order.count || order.at[0] == 1 || order.at[0] == -1;
}

/// Where an embedding table is tied to a product's weights, a quantizer gives it one scale, and
/// dequantizes it after a Gather and after a Transpose. `reader` is one of the two.
static bool find_tied_table(const onnx_call* dequantize, const onnx_call* reader,
                            reader_block_matrix* out_matrix) {
    const Onnx__TensorProto* table = reader->initializers[0];
    const tn_tensor* labelled = dequantize->quantized;
    if (!labelled || labelled->channel_scales || !suits_block_ops(dequantize, table)) return false;
    *out_matrix = matrix_of(dequantize, table, 1, table->dims[1]);
    return true;
}

bool onnx_find_block_matrix(const onnx_call* call, uint32_t index, uint32_t depth_axis,
                            reader_block_matrix* out_matrix) {
    if (call->inputs[index]->rank != 2) return false;
    const onnx_call* transpose = producer_with(call, index, onnx_transpose);
    if (transpose) {
        return onnx_find_block_matrix(transpose, 0, depth_axis ^ swaps_axes(transpose), out_matrix);
    }
    const onnx_call* dequantize = producer_with(call, index, onnx_dequantize_linear);
    if (!dequantize) return false;
    transpose = producer_with(dequantize, CODES, onnx_transpose);
    if (transpose) {
        return depth_axis == 0 && swaps_axes(transpose) &&
               find_tied_table(dequantize, transpose, out_matrix);
    }
    const Onnx__TensorProto* codes = dequantize->initializers[CODES];
    if (!suits_block_ops(dequantize, codes)) return false;
    const int64_t block_size = block_size_of(dequantize, packing_of(codes).bits, depth_axis);
    if (block_size) *out_matrix = matrix_of(dequantize, codes, depth_axis, block_size);
    return block_size != 0;
}

static bool is_transposed_in(const Onnx__GraphProto* graph, const char* name) {
    for (size_t index = 0; graph && index < graph->n_node; index++) {
        const Onnx__NodeProto* node = graph->node[index];
        if (node->n_input == 1 && strcmp(node->input[0], name) == 0 &&
            strcmp(onnx_text(node->op_type), "Transpose") == 0) {
            return true;
        }
    }
    return false;
}

const tn_tensor* onnx_rows_of_tied_table(const onnx_call* dequantize) {
    const onnx_call* gather = producer_with(dequantize, CODES, onnx_gather);
    reader_block_matrix table;
    if (!gather || gather->op->variant != TN_OP_GATHER || !gather->initializers[0] ||
        onnx_axis(gather, onnx_int(gather, "axis", 0), gather->inputs[0]->rank) != 0 ||
        !is_transposed_in(gather->scope->graph, gather->node->input[0]) ||
        !find_tied_table(dequantize, gather, &table)) {
        return NULL;
    }
    return reader_block_rows(dequantize->builder, gather->inputs[1], &table);
}
