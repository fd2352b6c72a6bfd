#include "packed_weights.h"

enum { BYTE_VALUES = 256, MAX_CODES_PER_BYTE = 4 };

const tn_tensor* reader_unpack_codes(tn_builder* builder, const tn_tensor* bytes,
                                     reader_packing packing) {
    const int32_t per_byte = 8 / packing.bits;
    const int32_t mask = (1 << packing.bits) - 1;
    const int32_t sign = packing.dtype == TN_I8 ? 1 << (packing.bits - 1) : 0;
    uint8_t codes[BYTE_VALUES * MAX_CODES_PER_BYTE];
    for (int32_t i = 0; i < BYTE_VALUES * per_byte; i++) {
        const int32_t code = (i / per_byte) >> (i % per_byte * packing.bits) & mask;
        codes[i] = (uint8_t)((code ^ sign) - sign);
    }
    const tn_tensor* table =
        tn_build_constant(builder, packing.dtype, 2, (int64_t[]){BYTE_VALUES, per_byte}, codes);
    return tn_build_gather(builder, table, tn_build_cast(builder, bytes, TN_I32), 0);
}

const tn_tensor* reader_unpack_tensor(tn_builder* builder, const tn_tensor* bytes,
                                      reader_packing packing, uint32_t rank, const int64_t* dims) {
    const tn_tensor* codes = reader_unpack_codes(builder, bytes, packing);
    const tn_tensor type = tn_tensor_of(packing.dtype, rank, dims);
    if (tn_tensor_count(codes) != tn_tensor_count(&type)) {
        codes = tn_build_reshape(builder, codes, 1, (int64_t[]){tn_tensor_count(codes)});
        codes = tn_build_narrow(builder, codes, 0, 0, tn_tensor_count(&type));
    }
    return tn_build_reshape(builder, codes, rank, dims);
}

const tn_tensor* reader_pack_codes(tn_builder* builder, const tn_tensor* codes, int32_t bits,
                                   uint32_t axis) {
    const int32_t per_byte = 8 / bits;
    tn_pad_desc padding = {sizeof padding, TN_PAD_CONSTANT};
    padding.after[axis] = (per_byte - codes->dims[axis] % per_byte) % per_byte;
    if (padding.after[axis]) codes = tn_build_op(builder, TN_OP_PAD, &padding, 1, &codes);
    tn_slice_desc slice = {sizeof slice, .step = {1, 1}, .size = {codes->dims[0], codes->dims[1]}};
    slice.step[axis] = per_byte;
    slice.size[axis] /= per_byte;
    const tn_tensor* bytes = NULL;
    for (int32_t place = 0; place < per_byte; place++) {
        slice.begin[axis] = place;
        const tn_tensor* part = tn_build_op(builder, TN_OP_SLICE, &slice, 1, &codes);
        if (place) part = tn_build_binary_scalar(builder, TN_BINARY_MUL, part, 1 << place * bits);
        bytes = place ? tn_build_binary(builder, TN_BINARY_ADD, bytes, part) : part;
    }
    return bytes;
}

const tn_tensor* reader_by_rows(tn_builder* builder, const tn_tensor* x, uint32_t depth_axis) {
    return depth_axis == 1 ? x : tn_build_transpose(builder, x, 2, (int32_t[]){1, 0});
}

const tn_tensor* reader_rows_of_codes(tn_builder* builder, const tn_tensor* bytes, int32_t bits,
                                      const int64_t* dims, uint32_t depth_axis) {
    if (bits == 8 || (depth_axis == 1 && dims[1] * bits % 8 == 0)) {
        bytes = tn_build_reshape(builder, bytes, 2, (int64_t[]){dims[0], dims[1] * bits / 8});
    } else {
        const tn_tensor* codes =
            reader_unpack_tensor(builder, bytes, (reader_packing){bits, TN_U8}, 2, dims);
        bytes = reader_pack_codes(builder, codes, bits, depth_axis);
    }
    return reader_by_rows(builder, bytes, depth_axis);
}

const tn_tensor* reader_block_product(tn_builder* builder, const tn_tensor* x,
                                      const reader_block_matrix* w, const tn_tensor* bias) {
    const tn_tensor* inputs[] = {x, w->codes, w->scales, w->zero_points, bias};
    return tn_build_op(builder, TN_OP_BLOCK_MATMUL, &w->desc, TN_COUNT(inputs), inputs);
}

const tn_tensor* reader_block_rows(tn_builder* builder, const tn_tensor* indices,
                                   const reader_block_matrix* w) {
    const tn_tensor* inputs[] = {indices, w->codes, w->scales, w->zero_points};
    return tn_build_op(builder, TN_OP_BLOCK_GATHER, &w->desc, TN_COUNT(inputs), inputs);
}
