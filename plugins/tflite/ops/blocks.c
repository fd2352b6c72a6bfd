#include "blocks.h"

#include "axes.h"
#include "values.h"
#include "weights.h"

enum {
    // Backends pad a block to 16 codes or so; with fewer than this, floats take no more room.
    SHORTEST_BLOCK = 4,
    // As floats, dynamic-range weights of fewer elements stay in L2, so packing gains no time.
    SMALLEST_DYNAMIC_RANGE = 1 << 16,
};

struct tfl_blocks {
    fb_table entry;
    tn_tensor type;
    int64_t block[TN_MAX_RANK];       ///< The size of a block along each axis.
    const tn_tensor* scales;          ///< f32, with the rank of `type`.
    const tn_tensor* zero_points;     ///< Likewise, or of the codes' type. NULL for zeros.
    reader_block_matrix matrices[2];  ///< By depth axis, so that all its readers share one.
};

/// The shape of the scales.
static tn_tensor grid_of(const tfl_blocks* self) {
    tn_tensor grid = tn_tensor_of(TN_F32, self->type.rank, self->type.dims);
    for (uint32_t axis = 0; axis < grid.rank; axis++) {
        grid.dims[axis] = (grid.dims[axis] + self->block[axis] - 1) / self->block[axis];
    }
    return grid;
}

/// `x`, which has an entry for each block along `axis`, with one for each element.
static const tn_tensor* spread(tn_builder* builder, const tfl_blocks* self, const tn_tensor* x,
                               uint32_t axis) {
    if (self->block[axis] == 1) return x;
    const tn_tensor* blocks = tn_build_binary_scalar(
        builder, TN_BINARY_FLOOR_DIV, reader_ramp(builder, TN_I32, self->type.dims[axis], 0, 1),
        (double)self->block[axis]);
    return tn_build_gather(builder, x, blocks, (int32_t)axis);
}

static const tn_tensor* for_each_element(tn_builder* builder, const tfl_blocks* self,
                                         const tn_tensor* x) {
    x = tn_build_cast(builder, x, TN_F32);
    for (uint32_t axis = 0; axis < self->type.rank; axis++) x = spread(builder, self, x, axis);
    return x;
}

static const tn_tensor* real_values(tn_builder* builder, const tfl_blocks* self,
                                    const tn_tensor* codes) {
    const tn_tensor* centred = tn_build_cast(builder, codes, TN_F32);
    if (self->zero_points) {
        centred = tn_build_binary(builder, TN_BINARY_SUB, centred,
                                  for_each_element(builder, self, self->zero_points));
    }
    return tn_build_binary(builder, TN_BINARY_MUL, centred,
                           for_each_element(builder, self, self->scales));
}

static bool read_block_shape(tfl_emitter* emitter, tfl_blocks* self, fb_table details) {
    const tn_tensor* type = &self->type;
    const fb_vector shape = fb_list(details, BLOCKWISE_SHAPE, 4);
    if (type->rank == 0 || (shape.count && shape.count != type->rank)) {
        tfl_fail(emitter, TN_INVALID, "blockwise tensor \"%s\" has rank %u, and its blocks rank %u",
                 type->name, type->rank, shape.count ? shape.count : 1);
        return false;
    }
    for (uint32_t axis = 0; axis < type->rank; axis++) {
        const int64_t plain = axis + 1 == type->rank ? fb_int(details, BLOCKWISE_SIZE) : 1;
        self->block[axis] = shape.count ? fb_int_at(shape, axis) : plain;
        if (self->block[axis] > 0) continue;
        tfl_fail(emitter, TN_INVALID, "blockwise tensor \"%s\" has a block size of %lld",
                 type->name, (long long)self->block[axis]);
        return false;
    }
    return true;
}

/// Tensor `index`, which holds the `role` of each block. NULL on failure.
static const tn_tensor* read_grid(tfl_emitter* emitter, const tfl_frame* frame,
                                  const tfl_blocks* self, int32_t index, const char* role) {
    if (index < 0 || (uint32_t)index >= frame->subgraph.tensors.count) {
        tfl_fail(emitter, TN_INVALID, "the %s of blockwise tensor \"%s\" are missing", role,
                 self->type.name);
        return NULL;
    }
    const tn_tensor grid = grid_of(self);
    const tn_tensor type = tfl_declared_type(emitter, frame, index);
    if (tn_tensor_count(&type) != tn_tensor_count(&grid)) {
        tfl_fail(emitter, TN_INVALID, "blockwise tensor \"%s\" has %lld blocks, but %lld %s",
                 self->type.name, (long long)tn_tensor_count(&grid),
                 (long long)tn_tensor_count(&type), role);
    }
    const tn_tensor* values =
        tfl_emit_constant(emitter, fb_table_at(frame->subgraph.tensors, index), &type);
    if (!values) return NULL;
    tn_builder* builder = emitter->builder;
    return tn_build_reshape(builder, reader_raw(builder, values), grid.rank, grid.dims);
}

/// -1 means none. Early quantizers left the field at 0, where some other tensor is.
static bool has_zero_points(tfl_emitter* emitter, const tfl_frame* frame, const tfl_blocks* self,
                            int32_t index) {
    if (index != 0) return index != -1;
    const fb_table first = fb_table_at(frame->subgraph.tensors, 0);
    tn_tensor type;
    tn_message why;
    return tfl_tensor_type(first, &type, &why) == TN_OK && !tn_dtype_is_float(type.dtype) &&
           !tfl_is_blockwise(first) && tfl_tensor_bytes(emitter->file, first).size &&
           tn_tensor_count(&type) == tn_tensor_count(self->scales);
}

static bool read_blockwise(tfl_emitter* emitter, const tfl_frame* frame, tfl_blocks* self) {
    const fb_table details =
        fb_child(fb_child(self->entry, TENSOR_QUANTIZATION), QUANTIZATION_DETAILS);
    if (!read_block_shape(emitter, self, details)) return false;
    const tn_tensor* scales =
        read_grid(emitter, frame, self, fb_int(details, BLOCKWISE_SCALES), "scales");
    if (!scales) return false;
    if (!tn_dtype_is_float(scales->dtype) || !tfl_is_quantizable(self->type.dtype)) {
        tfl_fail(emitter, TN_UNSUPPORTED, "blockwise tensor \"%s\" has %s codes and %s scales",
                 self->type.name, tn_dtype_name(self->type.dtype), tn_dtype_name(scales->dtype));
    }
    self->scales = tn_build_cast(emitter->builder, scales, TN_F32);
    const int32_t index = fb_int(details, BLOCKWISE_ZERO_POINTS);
    if (has_zero_points(emitter, frame, self, index)) {
        const tn_tensor* zero = read_grid(emitter, frame, self, index, "zero points");
        if (!zero) return false;
        self->zero_points =
            zero->dtype == self->type.dtype ? zero : tn_build_cast(emitter->builder, zero, TN_F32);
    }
    return tfl_is_sound(emitter);
}

/// The blocks of a tensor with one scale, or with one for each channel.
static void read_affine(tn_builder* builder, tfl_blocks* self) {
    const tn_tensor* type = &self->type;
    const tn_tensor grid = grid_of(self);
    const float* scales = type->channel_scales ? type->channel_scales : &type->scale;
    self->scales = tn_build_constant(builder, TN_F32, grid.rank, grid.dims, scales);
    if (!type->channel_zero_points && !type->zero_point) return;
    const int32_t* zero = type->channel_zero_points ? type->channel_zero_points : &type->zero_point;
    self->zero_points = tn_build_cast(
        builder, tn_build_constant(builder, TN_I32, grid.rank, grid.dims, zero), type->dtype);
}

tfl_value tfl_constant_value(tfl_emitter* emitter, const tfl_frame* frame, fb_table tensor,
                             const tn_tensor* type, const tn_tensor* constant) {
    const bool is_blockwise = tfl_is_blockwise(tensor);
    const bool is_large = tn_tensor_count(type) >= SMALLEST_DYNAMIC_RANGE;
    tfl_value value = {.tensor = constant};
    if (!is_blockwise && !(is_large && tn_is_quantized(type))) return value;
    tfl_blocks* self = tfl_allocate(emitter, 1, sizeof *self);
    if (!self) return value;
    *self = (tfl_blocks){.entry = tensor, .type = *type};
    if (is_blockwise) {
        if (!read_blockwise(emitter, frame, self)) return value;
        value.tensor = real_values(emitter->builder, self, constant);
    } else {
        memcpy(self->block, type->dims, sizeof self->block);
        if (type->channel_scales) self->block[type->channel_axis] = 1;
    }
    value.blocks = self;
    return value;
}

/// The scales or the zero points `x`, as [rows, blocks].
static const tn_tensor* for_each_row(tn_builder* builder, const tfl_blocks* self,
                                     const tn_tensor* x, uint32_t depth_axis) {
    const uint32_t first = self->type.rank - 2;
    x = spread(builder, self, x, first + 1 - depth_axis);
    return reader_by_rows(builder, reader_drop_axes(builder, x, (1U << first) - 1), depth_axis);
}

static bool is_plain_matrix(const tfl_blocks* self) {
    const tn_tensor* type = &self->type;
    return type->rank >= 2 && tn_dims_product(type, 0, type->rank - 2) == 1 &&
           tn_tensor_count(type) > 0 && tn_dtype_size(type->dtype) == 1 &&
           !fb_has(self->entry, TENSOR_SPARSITY);
}

const reader_block_matrix* tfl_block_matrix(tfl_emitter* emitter, tfl_value value,
                                            uint32_t depth_axis) {
    tn_builder* builder = emitter->builder;
    tfl_blocks* self = value.blocks;
    if (!self || !is_plain_matrix(self) || builder->status != TN_OK) return NULL;
    const int packed_bits = tfl_packed_bits(self->entry);
    // Those bytes may be signed: see `tfl_symmetric`.
    if (!packed_bits && value.tensor->dtype == TN_U8) return NULL;
    const int64_t* dims = self->type.dims + self->type.rank - 2;
    const int64_t depth = dims[depth_axis];
    const int64_t stated = self->block[self->type.rank - 2 + depth_axis];
    const int64_t block = stated < depth ? stated : depth;
    if (block < SHORTEST_BLOCK) return NULL;
    reader_block_matrix* w = &self->matrices[depth_axis];
    if (w->codes) return w;

    if (!self->scales) read_affine(builder, self);
    w->desc = (tn_blocks_desc){sizeof w->desc, packed_bits ? packed_bits : 8, (int32_t)block,
                               (int32_t)depth, self->type.dtype == TN_I8};
    w->codes = reader_rows_of_codes(builder, tfl_emit_bytes(emitter, self->entry, &self->type),
                                    w->desc.bits, dims, depth_axis);
    w->scales = for_each_row(builder, self, self->scales, depth_axis);
    if (self->zero_points) {
        w->zero_points = for_each_row(builder, self, self->zero_points, depth_axis);
    } else if (!w->desc.is_signed) {
        const tn_tensor type = tn_tensor_of(TN_U8, w->scales->rank, w->scales->dims);
        w->zero_points = tfl_filled(builder, &type, 0);
    }
    return w;
}
