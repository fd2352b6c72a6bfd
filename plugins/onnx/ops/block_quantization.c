// ONNX Runtime's ops on weights that are quantized in blocks. The codes stay the file's own bytes.
#include "block_matrix.h"
#include "handlers.h"
#include "packed.h"
#include "quantized.h"

enum { WEIGHTS = 1, SCALES, ZERO_POINTS, GROUP_INDICES, BIAS };

static int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/// The operand `x` as a matrix. It must have that many elements, in any shape.
static const tn_tensor* as_matrix(const onnx_call* call, const char* what, const tn_tensor* x,
                                  int64_t rows, int64_t columns) {
    call->builder->guard_tensor(call->builder, x);
    const int64_t count = tn_tensor_count(x);
    onnx_require(call, rows ? count % rows == 0 && count / rows == columns : count == 0,
                 "the %s have %lld elements, where %lld rows of %lld are needed", what,
                 (long long)count, (long long)rows, (long long)columns);
    return tn_build_reshape(call->builder, x, ONNX_DIMS(rows, columns));
}

static const tn_tensor* as_rows_of_bytes(const onnx_call* call, const char* what,
                                         const tn_tensor* x, int64_t rows, int64_t row_bytes) {
    onnx_require(call, x->dtype == TN_U8, "the %s are %s, not u8", what, tn_dtype_name(x->dtype));
    return as_matrix(call, what, x, rows, row_bytes);
}

/// The first `count` codes in each row of the matrix `bytes`, with a byte each.
static const tn_tensor* unpack_rows(tn_builder* builder, const tn_tensor* bytes, int32_t bits,
                                    int64_t count) {
    if (bits == 8) return bytes;
    const tn_tensor* codes = reader_unpack_codes(builder, bytes, (reader_packing){bits, TN_U8});
    codes = tn_build_reshape(builder, codes, ONNX_DIMS(bytes->dims[0], bytes->dims[1] * 8 / bits));
    return tn_build_narrow(builder, codes, 1, 0, count);
}

/// Zero points that are packed as the codes are, in rows that each start a byte.
static const tn_tensor* packed_zero_points(const onnx_call* call, const tn_tensor* bytes,
                                           int32_t bits, int64_t rows, int64_t blocks) {
    bytes = as_rows_of_bytes(call, "packed zero points", bytes, rows, divide_up(blocks * bits, 8));
    return unpack_rows(call->builder, bytes, bits, blocks);
}

/// The attribute "bits"; 8 on failure.
static int32_t bits_of(const onnx_call* call) {
    const int64_t bits = onnx_int(call, "bits", 4);
    if (bits == 2 || bits == 4 || bits == 8) return (int32_t)bits;
    onnx_refuse(call, "%lld bits; 2, 4 and 8 are supported", (long long)bits);
    return 8;
}

/// Weights without elements stand for a product that the model leaves out.
static const tn_tensor* omitted_product(const onnx_call* call, int64_t rows) {
    const tn_tensor* x = call->inputs[0];
    tn_shape_desc shape = tn_shape_desc_of(x->rank, x->dims);
    shape.dims[x->rank - 1] = rows;
    if (!call->inputs[BIAS]) return onnx_filled(call, x->dtype, 0, shape.rank, shape.dims);
    return tn_build_broadcast(call->builder, call->inputs[BIAS], shape.rank, shape.dims);
}

/// The columns in the order of their `groups`. NULL if those are not as large as the blocks are.
static const int64_t* order_by_group(const onnx_call* call, onnx_ints groups,
                                     const reader_block_matrix* w) {
    const int64_t blocks = w->scales->dims[1];
    int64_t* order = onnx_scratch(call, groups.count, sizeof *order);
    int64_t* filled = onnx_scratch(call, (size_t)blocks, sizeof *filled);
    bool is_even = order && filled;
    for (size_t k = 0; k < groups.count && onnx_ok(call); k++) {
        const int64_t group = groups.at[k];
        onnx_require(call, group >= 0 && group < blocks, "g_idx names block %lld of %lld",
                     (long long)group, (long long)blocks);
        if (!is_even || !onnx_ok(call)) continue;
        const int64_t place = group * w->desc.block_size + filled[group];
        is_even = filled[group]++ < w->desc.block_size && place < w->desc.depth;
        if (is_even) order[place] = (int64_t)k;
    }
    return is_even && onnx_ok(call) ? order : NULL;
}

/// g_idx names each column's block. Sorts the columns of `w` by that, and returns `x` likewise.
/// Where that gives no blocks of one size, each weight gets a scale of its own.
static const tn_tensor* regroup(const onnx_call* call, const tn_tensor* x, reader_block_matrix* w) {
    tn_builder* builder = call->builder;
    const int64_t depth = w->desc.depth;
    const tn_tensor* groups =
        as_matrix(call, "group indices", call->inputs[GROUP_INDICES], 1, depth);
    groups = tn_build_reshape(builder, groups, 1, &depth);
    const int64_t* order =
        tn_is_constant(groups) ? order_by_group(call, onnx_ints_of(call, groups), w) : NULL;
    if (!order) {
        w->desc.block_size = 1;
        w->scales = tn_build_gather(builder, w->scales, groups, 1);
        if (w->zero_points) w->zero_points = tn_build_gather(builder, w->zero_points, groups, 1);
        return x;
    }
    int64_t in_place = 0;
    while (in_place < depth && order[in_place] == in_place) in_place++;
    if (in_place == depth) return x;
    const tn_tensor* columns = tn_build_constant(builder, TN_I64, 1, &depth, order);
    const tn_tensor* codes = unpack_rows(builder, w->codes, w->desc.bits, depth);
    codes = tn_build_gather(builder, codes, columns, 1);
    w->codes = reader_pack_codes(builder, codes, w->desc.bits, 1);
    return tn_build_gather(builder, x, columns, (int32_t)x->rank - 1);
}

const tn_tensor* onnx_matmul_n_bits(onnx_call* call) {
    enum { ACCURACY_OF_INT8 = 4 };
    tn_builder* builder = call->builder;
    tn_blocks_desc desc = {sizeof desc, bits_of(call)};
    desc.block_size = onnx_positive(call, "block_size");
    desc.depth = onnx_positive(call, "K");
    desc.may_round_x = onnx_int(call, "accuracy_level", 0) == ACCURACY_OF_INT8;
    const int64_t rows = onnx_positive(call, "N");
    const int64_t blocks = divide_up(desc.depth, desc.block_size);
    const tn_tensor* x = call->inputs[0];
    if (onnx_int(call, "weight_prepacked", 0)) {
        return onnx_refuse(call,
                           "its weights are laid out for one processor; save it without that");
    }
    if (!onnx_require(call, x->rank && tn_size_equals(builder, tn_tensor_channels(x), desc.depth),
                      "its input's last axis is not K, %d", desc.depth)) {
        return NULL;
    }
    const tn_tensor* codes = call->inputs[WEIGHTS];
    builder->guard_tensor(builder, codes);
    if (codes->rank == 3 && tn_tensor_count(codes) == 0) return omitted_product(call, rows);
    codes = as_rows_of_bytes(call, "packed weights", codes, rows,
                             divide_up(blocks * desc.block_size * desc.bits, 8));
    const tn_tensor* scales =
        as_matrix(call, "scales", onnx_weights_to_cut(call, SCALES), rows, blocks);
    const tn_tensor* zero = call->inputs[ZERO_POINTS];
    if (zero && tn_dtype_is_float(zero->dtype)) {
        zero = as_matrix(call, "zero points", onnx_weights_to_cut(call, ZERO_POINTS), rows, blocks);
        if (zero->dtype != scales->dtype) {
            zero = onnx_widen(call, zero);
            scales = onnx_widen(call, scales);
        }
    } else if (zero) {
        zero = packed_zero_points(call, zero, desc.bits, rows, blocks);
    }
    reader_block_matrix w = {desc, codes, scales, zero};
    if (call->inputs[GROUP_INDICES] && onnx_ok(call)) x = regroup(call, x, &w);
    return reader_block_product(call->builder, x, &w, call->inputs[BIAS]);
}

/// `x`, whose last axis is packed, with a byte for each of the first `count` codes on that axis.
static const tn_tensor* unpack_last_axis(const onnx_call* call, const char* what,
                                         const tn_tensor* x, const tn_tensor* model, int32_t bits,
                                         int64_t count) {
    const int64_t rows = tn_dims_product(model, 0, model->rank - 1);
    tn_shape_desc shape = tn_shape_desc_of(model->rank, model->dims);
    shape.dims[shape.rank - 1] = count;
    x = as_rows_of_bytes(call, what, x, rows, divide_up(count * bits, 8));
    return tn_build_reshape(call->builder, unpack_rows(call->builder, x, bits, count), shape.rank,
                            shape.dims);
}

const tn_tensor* onnx_block_gather(onnx_call* call) {
    enum { TABLE, INDICES, DEFAULT_BLOCK_SIZE = 128 };
    tn_builder* builder = call->builder;
    const tn_tensor* codes = call->inputs[TABLE];
    const tn_tensor* scales = call->inputs[SCALES];
    const tn_tensor* zero = call->inputs[ZERO_POINTS];
    builder->guard_tensor(builder, codes);
    builder->guard_tensor(builder, scales);
    const uint32_t gather_axis = onnx_axis(call, onnx_int(call, "gather_axis", 0), codes->rank);
    const uint32_t axis = onnx_axis(call, onnx_int(call, "quantize_axis", 1), codes->rank);
    const int64_t block_size = onnx_int(call, "block_size", DEFAULT_BLOCK_SIZE);
    if (!onnx_require_size(call, "attribute \"block_size\"", block_size, 1) ||
        !onnx_require_rank(call, scales, codes->rank, codes->rank)) {
        return NULL;
    }
    const uint32_t last = codes->rank - 1;
    const tn_tensor* bytes = codes;
    reader_packing packing = {0};
    if (call->initializers[TABLE]) packing = onnx_packing_of(call->initializers[TABLE]->data_type);
    if (packing.bits) {
        bytes = onnx_build_packed_bytes(builder, call->initializers[TABLE]);
        if (!zero && packing.dtype == TN_U8) {
            zero = onnx_filled(call, TN_U8, 0, scales->rank, scales->dims);
        }
    } else {
        packing = (reader_packing){bits_of(call), TN_U8};
        codes = unpack_last_axis(call, "packed weights", codes, codes, packing.bits,
                                 codes->dims[last] * 8 / packing.bits);
        if (zero) {
            zero = unpack_last_axis(call, "packed zero points", zero, scales, packing.bits,
                                    scales->dims[last]);
        }
    }
    if (!onnx_ok(call)) return NULL;
    const int64_t depth = codes->dims[last];
    if (codes->rank == 2 && gather_axis == 0 && axis == 1 && depth * packing.bits % 8 == 0) {
        const tn_blocks_desc desc = {sizeof desc, packing.bits, (int32_t)block_size, (int32_t)depth,
                                     packing.dtype == TN_I8};
        bytes = tn_build_reshape(builder, bytes, ONNX_DIMS(codes->dims[0], depth * desc.bits / 8));
        const reader_block_matrix w = {desc, bytes, scales, zero};
        return reader_block_rows(call->builder, call->inputs[INDICES], &w);
    }
    if (!zero && packing.dtype == TN_U8) {
        zero = tn_build_scalar(builder, TN_U8, 1 << (packing.bits - 1));
    }
    const onnx_scaling scaling = {packing.dtype, scales, zero, axis, block_size};
    const tn_tensor* table = onnx_dequantize(call, codes, &scaling, NULL, scales->dtype);
    return tn_build_gather(builder, table, call->inputs[INDICES], (int32_t)gather_axis);
}
