// Products by weights that are quantized in blocks. The weights are dequantized by constant
// folding, and the product is a float one.
#include "handlers.h"
#include "packed.h"

enum { WEIGHTS = 1, SCALES, ZERO_POINTS, GROUP_INDICES, BIAS };

/// The first `count` codes of each of `rows` rows, less `offset`, in f32.
static const tn_tensor* unpack(const onnx_call* call, const tn_tensor* bytes, int32_t bits,
                               int64_t rows, int64_t count, int32_t offset) {
    tn_builder* builder = call->builder;
    const int32_t per_byte = 8 / bits;
    builder->guard_tensor(builder, bytes);
    const int64_t row_bytes = (count + per_byte - 1) / per_byte;
    if (!onnx_require(call, bytes->dtype == TN_U8 && tn_tensor_count(bytes) == rows * row_bytes,
                      "\"%s\" must be %lld rows of %lld bytes", bytes->name ? bytes->name : "",
                      (long long)rows, (long long)row_bytes)) {
        return bytes;
    }
    const tn_tensor* wide =
        onnx_unpack_codes(builder, bytes, (onnx_packing){bits, TN_U8}, offset, TN_F32);
    wide = tn_build_reshape(builder, wide, 2, (int64_t[]){rows, row_bytes * per_byte});
    return tn_build_narrow(builder, wide, 1, 0, count);
}

/// The weights as `rows` by `depth` f32.
static const tn_tensor* dequantized(const onnx_call* call, int32_t bits, int64_t rows,
                                    int64_t depth, int64_t block) {
    tn_builder* builder = call->builder;
    const int64_t blocks = (depth + block - 1) / block;
    const int64_t for_each_block[] = {rows, blocks, 1};
    const tn_tensor* zero = call->inputs[ZERO_POINTS];
    const tn_tensor* w =
        unpack(call, call->inputs[WEIGHTS], bits, rows, blocks * block, zero ? 0 : 1 << (bits - 1));
    w = tn_build_reshape(builder, w, 3, (int64_t[]){rows, blocks, block});
    if (zero) {
        zero = tn_dtype_is_float(zero->dtype) ? tn_build_cast(builder, zero, TN_F32)
                                              : unpack(call, zero, bits, rows, blocks, 0);
        w = tn_build_binary(builder, TN_BINARY_SUB, w,
                            tn_build_reshape(builder, zero, 3, for_each_block));
    }
    const tn_tensor* scales = tn_build_cast(builder, call->inputs[SCALES], TN_F32);
    w = tn_build_binary(builder, TN_BINARY_MUL, w,
                        tn_build_reshape(builder, scales, 3, for_each_block));
    w = tn_build_reshape(builder, w, 2, (int64_t[]){rows, blocks * block});
    return tn_build_narrow(builder, w, 1, 0, depth);
}

/// "accuracy_level" allows less precision than f32, and does not ask for it.
const tn_tensor* onnx_matmul_n_bits(onnx_call* call) {
    tn_builder* builder = call->builder;
    const int64_t bits = onnx_int(call, "bits", 4);
    const int64_t rows = onnx_positive(call, "N");
    const int64_t depth = onnx_positive(call, "K");
    const int64_t block = onnx_positive(call, "block_size");
    const tn_tensor* x = call->inputs[0];
    if (bits != 2 && bits != 4 && bits != 8) {
        return onnx_refuse(call, "%lld bits; 2, 4 and 8 are supported", (long long)bits);
    }
    if (onnx_int(call, "weight_prepacked", 0)) {
        return onnx_refuse(call,
                           "its weights are laid out for one processor; save it without that");
    }
    if (call->inputs[GROUP_INDICES]) return onnx_refuse(call, "g_idx is not supported");
    if (!onnx_require(call, x->rank > 0 && tn_size_equals(builder, tn_tensor_channels(x), depth),
                      "its input's last axis is not K, %lld", (long long)depth)) {
        return NULL;
    }
    const tn_tensor* w =
        tn_build_cast(builder, dequantized(call, (int32_t)bits, rows, depth, block), x->dtype);
    tn_shape_desc shape = tn_shape_desc_of(x->rank, x->dims);
    shape.dims[x->rank - 1] = rows;
    if (x->rank == 1) x = tn_build_reshape(builder, x, 2, (int64_t[]){1, depth});
    const tn_tensor* y = tn_build_matmul(builder, x, w, true);
    if (call->inputs[BIAS]) y = tn_build_binary(builder, TN_BINARY_ADD, y, call->inputs[BIAS]);
    return tn_build_reshape(builder, y, shape.rank, shape.dims);
}
