#include "block_matrix.h"
#include "handlers.h"
#include "quantized.h"

const tn_tensor* onnx_matrix_product(const onnx_call* call, const tn_tensor* a,
                                     const tn_tensor* b) {
    if (!onnx_require_rank(call, a, 1, TN_MAX_RANK) ||
        !onnx_require_rank(call, b, 1, TN_MAX_RANK)) {
        return NULL;
    }
    if (b->channel_scales && (b->rank == 1 || !onnx_scaled_along(b, b->rank - 1))) return NULL;
    const tn_matmul_desc desc = {sizeof desc};
    const tn_tensor* y = onnx_build_product(
        call, TN_OP_MATMUL, &desc, a->rank == 1 ? reader_insert_axis(call->builder, a, 0) : a,
        b->rank == 1 ? reader_insert_axis(call->builder, b, 1) : b, NULL);
    if (!y) return NULL;
    if (a->rank == 1) y = onnx_remove_axis(call, y, y->rank - 2);
    return b->rank == 1 ? onnx_remove_axis(call, y, y->rank - 1) : y;
}

const tn_tensor* onnx_matmul(onnx_call* call) {
    reader_block_matrix w;
    if (onnx_find_block_matrix(call, 1, 0, &w)) {
        return reader_block_product(call->builder, call->inputs[0], &w, NULL);
    }
    return onnx_matrix_product(call, call->inputs[0], call->inputs[1]);
}

static const tn_tensor* transposed_if(const onnx_call* call, const char* attribute,
                                      const tn_tensor* x) {
    if (!onnx_int(call, attribute, 0) || x->rank < 2) return x;
    return onnx_move_axis(call, x, x->rank - 1, x->rank - 2);
}

static const tn_tensor* scaled(const onnx_call* call, const tn_tensor* x, float factor) {
    if (factor == 1) return x;
    if (!tn_dtype_is_float(x->dtype) &&
        !(factor > -0x1p31F && factor < 0x1p31F && factor == (float)(int32_t)factor)) {
        onnx_refuse(call, "attributes \"alpha\" and \"beta\" must be whole for integers");
    }
    return tn_build_binary_scalar(call->builder, TN_BINARY_MUL, x, factor);
}

const tn_tensor* onnx_gemm(onnx_call* call) {
    tn_builder* builder = call->builder;
    const float alpha = onnx_float(call, "alpha", 1);
    const float beta = onnx_float(call, "beta", 1);
    const bool by_rows = onnx_int(call, "transB", 0);
    const tn_tensor* a = transposed_if(call, "transA", call->inputs[0]);
    const tn_tensor* b = call->inputs[1];
    const tn_tensor* c = beta != 0 ? call->inputs[2] : NULL;
    if (!onnx_require_rank(call, b, 2, 2) || !onnx_scaled_along(b, by_rows ? 0 : 1)) return NULL;
    const tn_size columns = b->dims[by_rows ? 0 : 1];
    const bool is_bias =
        !c || (beta == 1 && c->rank <= a->rank && tn_size_of(builder, c) == columns &&
               tn_tensor_channels(c) == columns);
    const bool is_layer = alpha == 1 && is_bias;
    if (call->result_type && !is_layer) return NULL;
    reader_block_matrix w;
    const bool is_packed = onnx_find_block_matrix(call, 1, by_rows, &w);
    if (is_packed && is_layer) {
        return reader_block_product(call->builder, a, &w,
                                    c ? reader_along_axis(builder, c, 0, 1) : NULL);
    }
    if (call->result_type || (is_layer && tn_dtype_is_float(a->dtype) && tn_is_constant(b))) {
        const tn_tensor* rows =
            by_rows
                ? b
                : onnx_labelled_as(
                      call, tn_build_transpose(builder, reader_raw(builder, b), ONNX_AXES(1, 0)), b,
                      0);
        if (c && c->rank != 1) {
            c = onnx_labelled_as(call, reader_along_axis(builder, reader_raw(builder, c), 0, 1), c,
                                 0);
        }
        return onnx_build_product(call, TN_OP_FULLY_CONNECTED, NULL, a, rows, c);
    }
    const tn_tensor* y = is_packed ? reader_block_product(call->builder, a, &w, NULL)
                                   : onnx_matrix_product(call, a, transposed_if(call, "transB", b));
    if (!y) return NULL;
    y = scaled(call, y, alpha);
    return c ? tn_build_binary(builder, TN_BINARY_ADD, y, scaled(call, c, beta)) : y;
}

/// With `attribute`, the first axis of `x` is its rows, and the batch axes follow.
static const tn_tensor* batches_first(const onnx_call* call, const char* attribute,
                                      const tn_tensor* x) {
    if (!onnx_int(call, attribute, 0) || !onnx_require_rank(call, x, 3, TN_MAX_RANK)) return x;
    return onnx_move_axis(call, x, 0, x->rank - 2);
}

const tn_tensor* onnx_fused_matmul(onnx_call* call) {
    const tn_tensor* a = batches_first(call, "transBatchA", call->inputs[0]);
    const tn_tensor* b = batches_first(call, "transBatchB", call->inputs[1]);
    const tn_tensor* y = onnx_matrix_product(call, transposed_if(call, "transA", a),
                                             transposed_if(call, "transB", b));
    return y ? scaled(call, y, onnx_float(call, "alpha", 1)) : NULL;
}

const tn_tensor* onnx_einsum(onnx_call* call) {
    const Onnx__AttributeProto* equation = onnx_attribute(call, "equation", ONNX_ATTRIBUTE(STRING));
    if (!onnx_require(call, equation, "attribute \"equation\" is missing")) return NULL;
    tn_einsum_desc desc = {sizeof desc};
    size_t length = 0;
    for (size_t index = 0; index < equation->s.len; index++) {
        if (equation->s.data[index] == ' ') continue;
        if (length + 1 == sizeof desc.equation) {
            return onnx_refuse(call, "attribute \"equation\" is longer than %zu characters",
                               length);
        }
        desc.equation[length++] = (char)equation->s.data[index];
    }
    return tn_build_op(call->builder, TN_OP_EINSUM, &desc, call->input_count, call->inputs);
}
