#include "weights.h"

#include <tenon/numerics/quantize.h>

#include "packed_weights.h"

void tfl_read_channel_quantization(tfl_emitter* emitter, fb_table tensor, tn_tensor* type) {
    const fb_table quantization = fb_child(tensor, TENSOR_QUANTIZATION);
    const fb_vector scales = fb_list(quantization, QUANTIZATION_SCALES, 4);
    const fb_vector zero_points = fb_list(quantization, QUANTIZATION_ZERO_POINTS, 8);
    if (scales.count <= 1 || !tfl_is_quantizable(type->dtype) || tfl_is_blockwise(tensor)) return;
    const int32_t axis = fb_int(quantization, QUANTIZATION_AXIS);
    if (axis < 0 || axis >= (int32_t)type->rank || type->dims[axis] != scales.count ||
        (zero_points.count > 1 && zero_points.count != scales.count)) {
        tfl_fail(emitter, TN_INVALID,
                 "tensor \"%s\" has %u scales and %u zero points, which do not fit its axis %d",
                 type->name, scales.count, zero_points.count, axis);
        return;
    }
    float* channel_scales = tfl_allocate(emitter, scales.count, sizeof(float));
    int32_t* channel_zero_points = tfl_allocate(emitter, scales.count, sizeof(int32_t));
    if (!channel_scales || !channel_zero_points) return;
    type->channel_axis = axis;
    type->channel_scales = channel_scales;
    for (uint32_t channel = 0; channel < scales.count; channel++) {
        channel_scales[channel] = fb_float_at(scales, channel);
        const int64_t zero_point =
            zero_points.count ? fb_int_at(zero_points, channel % zero_points.count) : 0;
        channel_zero_points[channel] = (int32_t)tn_saturate(zero_point, tn_dtype_range(TN_I32));
        if (zero_point != 0) type->channel_zero_points = channel_zero_points;
    }
}

/// One level of a sparse tensor's storage: an axis, or the inside of a block along one.
typedef struct sparse_level {
    bool is_sparse;
    int64_t size;
    int64_t stride;  ///< In elements of the dense tensor.
    fb_vector segments;
    fb_vector indices;
} sparse_level;

typedef struct sparse_walk {
    sparse_level levels[2 * TN_MAX_RANK];
    uint32_t level_count;
    size_t element_size;
    tfl_bytes stored;  ///< The elements not yet placed.
    uint8_t* dense;
    int64_t steps_left;  ///< Repeated indices must not make the walk longer than a dense one.
} sparse_walk;

static fb_vector index_vector(fb_table dimension, int type_field) {
    // The union SparseIndexVector: none, i32, u16, u8.
    static const uint32_t widths[] = {4, 4, 2, 1};
    const uint8_t type = fb_byte(dimension, type_field);
    if (type >= TN_COUNT(widths)) return (fb_vector){0};
    return fb_list(fb_child(dimension, type_field + 1), 0, widths[type]);
}

/// Fills in the levels. False if the description does not fit the shape.
static bool plan_walk(fb_table sparsity, const tn_tensor* type, sparse_walk* walk) {
    const fb_vector order = fb_list(sparsity, SPARSITY_TRAVERSAL_ORDER, 4);
    const fb_vector blocked = fb_list(sparsity, SPARSITY_BLOCK_MAP, 4);
    const fb_vector dimensions = fb_list(sparsity, SPARSITY_DIMENSIONS, 4);
    const uint32_t rank = type->rank;
    if (blocked.count > rank || order.count != rank + blocked.count) return false;
    // Where each axis, then each block, comes in the order of storage.
    sparse_level* level_of[2 * TN_MAX_RANK] = {0};
    for (uint32_t position = 0; position < order.count; position++) {
        const uint64_t which = fb_unsigned_at(order, position);
        if (which >= order.count || level_of[which]) return false;
        const fb_table dimension = fb_table_at(dimensions, position);
        level_of[which] = &walk->levels[position];
        walk->levels[position] = (sparse_level){
            .is_sparse = fb_byte(dimension, DIMENSION_IS_SPARSE) != 0,
            .size = which < rank ? type->dims[which] : fb_int(dimension, DIMENSION_DENSE_SIZE),
            .stride = which < rank ? tn_dims_product(type, (uint32_t)which + 1, rank) : 0,
            .segments = index_vector(dimension, DIMENSION_SEGMENTS_TYPE),
            .indices = index_vector(dimension, DIMENSION_INDICES_TYPE),
        };
    }
    for (uint32_t block = 0; block < blocked.count; block++) {
        const uint64_t axis = fb_unsigned_at(blocked, block);
        if (axis >= rank) return false;
        sparse_level* inside = level_of[rank + block];
        sparse_level* outside = level_of[axis];
        if (!inside || !outside || inside->size <= 0 || outside->size % inside->size) return false;
        inside->stride = outside->stride;
        outside->stride *= inside->size;
        outside->size /= inside->size;
    }
    walk->level_count = order.count;
    return true;
}

/// Places what lies under entry `parent` of the level above `depth`, from element `offset` on.
static bool walk_level(sparse_walk* walk, uint32_t depth, int64_t parent, int64_t offset) {
    if (--walk->steps_left < 0) return false;
    if (depth == walk->level_count) {
        if (!walk->stored.data || walk->stored.size < walk->element_size) return false;
        memcpy(walk->dense + offset * walk->element_size, walk->stored.data, walk->element_size);
        walk->stored.data += walk->element_size;
        walk->stored.size -= walk->element_size;
        return true;
    }
    const sparse_level* level = &walk->levels[depth];
    int64_t first = parent * level->size;
    int64_t end = first + level->size;
    if (level->is_sparse) {
        if (parent + 1 >= level->segments.count) return false;
        first = (int64_t)fb_unsigned_at(level->segments, parent);
        end = (int64_t)fb_unsigned_at(level->segments, parent + 1);
        if (end > level->indices.count) return false;
    }
    for (int64_t entry = first; entry < end; entry++) {
        const int64_t index =
            level->is_sparse ? (int64_t)fb_unsigned_at(level->indices, entry) : entry - first;
        if (index >= level->size) return false;
        if (!walk_level(walk, depth + 1, entry, offset + index * level->stride)) return false;
    }
    return true;
}

static tfl_bytes densify(tfl_emitter* emitter, fb_table sparsity, const tn_tensor* type,
                         tfl_bytes stored) {
    sparse_walk walk = {.element_size = tn_dtype_size(type->dtype), .stored = stored};
    walk.dense = tfl_allocate(emitter, tn_tensor_count(type), walk.element_size);
    if (!walk.dense) return (tfl_bytes){0};
    walk.steps_left = (tn_tensor_count(type) + 1) * (int64_t)(TN_COUNT(walk.levels) + 1);
    if (!plan_walk(sparsity, type, &walk) || !walk_level(&walk, 0, 0, 0)) {
        tfl_fail(emitter, TN_INVALID,
                 "the sparsity of tensor \"%s\" does not fit its shape or data", type->name);
    }
    return (tfl_bytes){walk.dense, tn_tensor_bytes(type)};
}

static size_t stored_size(fb_table tensor, const tn_tensor* type) {
    const size_t bits = (size_t)tfl_packed_bits(tensor);
    return bits ? (tn_tensor_bytes(type) * bits + 7) / 8 : tn_tensor_bytes(type);
}

static const tn_tensor* borrow(tn_builder* builder, const char* name, tfl_bytes bytes) {
    tn_tensor value = tn_tensor_of(TN_U8, 1, (int64_t[]){(int64_t)bytes.size});
    value.name = name;
    value.data = bytes.data;
    return builder->constant(builder, &value, true);
}

const tn_tensor* tfl_emit_bytes(tfl_emitter* emitter, fb_table tensor, const tn_tensor* type) {
    const tfl_bytes bytes = {tfl_tensor_bytes(emitter->file, tensor).data,
                             stored_size(tensor, type)};
    return borrow(emitter->builder, type->name, bytes);
}

static const tn_tensor* emit_sparse(tfl_emitter* emitter, fb_table tensor, const tn_tensor* type,
                                    tn_tensor value) {
    tn_builder* builder = emitter->builder;
    tfl_bytes bytes = tfl_fetch(emitter->file, tfl_tensor_bytes(emitter->file, tensor));
    const reader_packing packing = {tfl_packed_bits(tensor), type->dtype};
    if (packing.bits && bytes.size) {
        const tn_tensor* codes =
            reader_unpack_codes(builder, borrow(builder, type->name, bytes), packing);
        bytes = (tfl_bytes){builder->value(builder, codes), tn_tensor_bytes(codes)};
    }
    value.data = densify(emitter, fb_child(tensor, TENSOR_SPARSITY), type, bytes).data;
    return builder->constant(builder, &value, false);
}

static const tn_tensor* emit_dense(tfl_emitter* emitter, fb_table tensor, const tn_tensor* type,
                                   tn_tensor value) {
    tn_builder* builder = emitter->builder;
    const tfl_bytes bytes = tfl_tensor_bytes(emitter->file, tensor);
    const size_t needed = stored_size(tensor, type);
    if (bytes.size < needed) {
        tn_tensor_text text;
        return tfl_fail(emitter, TN_INVALID,
                        "tensor \"%s\" (%s) is not computed before its use, and has %zu of its %zu "
                        "bytes in the file",
                        type->name, tn_tensor_describe(type, &text), bytes.size, needed);
    }
    const reader_packing packing = {tfl_packed_bits(tensor), type->dtype};
    if (packing.bits && needed) {
        const tn_tensor* codes = reader_unpack_tensor(
            builder, tfl_emit_bytes(emitter, tensor, type), packing, type->rank, type->dims);
        return tn_build_relabel(builder, codes, type);
    }
    value.data = bytes.size ? (const void*)bytes.data : "";
    return builder->constant(builder, &value, bytes.size > 0);
}

const tn_tensor* tfl_emit_constant(tfl_emitter* emitter, fb_table tensor, const tn_tensor* type) {
    tn_builder* builder = emitter->builder;
    if (builder->status != TN_OK) return NULL;
    for (uint32_t axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] >= 0) continue;
        tfl_fail(emitter, TN_INVALID, "constant \"%s\" has a negative size", type->name);
        return NULL;
    }
    tn_tensor value = *type;
    // A file's bool may be any byte; the cast makes it 0 or 1.
    if (type->dtype == TN_BOOL) value.dtype = TN_U8;
    const tn_tensor* stored = fb_has(tensor, TENSOR_SPARSITY)
                                  ? emit_sparse(emitter, tensor, type, value)
                                  : emit_dense(emitter, tensor, type, value);
    return builder->status == TN_OK ? tn_build_cast(builder, stored, type->dtype) : NULL;
}
