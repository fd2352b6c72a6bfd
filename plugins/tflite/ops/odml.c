// The attention and the key-value caches of ai-edge-torch's language models. Their tensors are
// [batch, positions, heads, depth].
#include <math.h>

#include "builtins.h"
#include "flexbuffer.h"

enum { BATCH, POSITIONS, HEADS, DEPTH, RANK };

static const tn_tensor* swap_heads(tn_builder* builder, const tn_tensor* x) {
    return tn_build_transpose(builder, x, RANK, (int32_t[]){BATCH, HEADS, POSITIONS, DEPTH});
}

const tn_tensor* tfl_attention(tfl_op* op) {
    tn_builder* builder = op->builder;
    if (op->source.inputs.count > 4) return tfl_refuse(op, "it has inputs after the mask");
    const tn_tensor* inputs[4] = {[3] = tfl_optional_input(op, 3)};
    for (uint32_t i = 0; i < 3; i++) inputs[i] = swap_heads(builder, tfl_ranked_input(op, i, RANK));
    const tn_custom_desc options = tfl_describe_custom_op(op);
    const double scale = tfl_number_option(op, &options, "scale", 0);
    const int64_t depth = builder->guard(builder, inputs[0]->dims[DEPTH]);
    const tn_attention_desc desc = {
        .struct_size = sizeof desc,
        .scale = (float)(scale > 0 ? scale : 1 / sqrt(fmax((double)depth, 1))),
        .softcap = (float)tfl_number_option(op, &options, "logit_cap", 0),
        .nan_rows = TN_NAN_ROWS_KEEP,
    };
    return swap_heads(builder, tn_build_op(builder, TN_OP_ATTENTION, &desc, 4, inputs));
}

bool tfl_is_named_attention(const tfl_operator* source) {
    const char* name = fb_string(source->options, COMPOSITE_NAME);
    return strcmp(name, "odml.scaled_dot_product_attention") == 0;
}

/// Without a mask the decomposition may be causal, and other converters give the name to other
/// layouts.
bool tfl_is_attention_composite(tfl_op* op) {
    if (!tfl_is_named_attention(&op->source) || op->source.inputs.count != 4 ||
        op->source.outputs.count != 1) {
        return false;
    }
    for (uint32_t index = 0; index < 4; index++) {
        const tn_tensor* input = tfl_optional_input(op, index);
        if (!input || input->rank != RANK || input->dtype != TN_F32) return false;
    }
    tn_builder* builder = op->builder;
    const tn_tensor* q = tfl_input(op, 0);
    const tn_tensor* k = tfl_input(op, 1);
    const int64_t groups = builder->guard(builder, k->dims[HEADS]);
    return groups > 0 && builder->guard(builder, q->dims[HEADS]) % groups == 0 &&
           tn_shapes_equal(builder, k, tfl_input(op, 2)) &&
           tn_size_equals(builder, k->dims[BATCH], q->dims[BATCH]) &&
           tn_size_equals(builder, k->dims[POSITIONS], tn_tensor_channels(tfl_input(op, 3)));
}

const tn_tensor* tfl_update_cache(tn_builder* builder, const tn_tensor* cache,
                                  const tn_tensor* rows, int32_t axis, const tn_tensor* start) {
    const tn_tensor* inputs[] = {cache, rows, tn_build_cast(builder, start, TN_I32)};
    return tn_build_op(builder, TN_OP_CACHE_UPDATE, TN_DESC(tn_axis_desc, .axis = axis), 3, inputs);
}

/// The caches belong to the file, and go by the layer's index.
tfl_variable* tfl_kv_cache(tfl_op* op, bool holds_values) {
    const tn_custom_desc options = tfl_describe_custom_op(op);
    char layer[16];
    snprintf(layer, sizeof layer, "%d", tfl_int_option(op, &options, "layer_index", 0));
    return tfl_find_variable(op->emitter, holds_values ? "odml.values" : "odml.keys", layer);
}

const tn_tensor* tfl_update_kv_cache(tfl_op* op) {
    enum { DEFAULT_CAPACITY = 2048 };
    tn_builder* builder = op->builder;
    const tn_custom_desc options = tfl_describe_custom_op(op);
    const int32_t capacity = tfl_int_option(op, &options, "kv_cache_max", 0);
    const tn_tensor* start = tn_build_narrow(builder, tfl_ranked_input(op, 0, 1), 0, 0, 1);
    // Narrowing must not wrap it into range.
    start = tn_build_binary_scalar(builder, TN_BINARY_MIN, start, INT32_MAX);
    start = tn_build_binary_scalar(builder, TN_BINARY_MAX, start, -1);
    for (uint32_t index = 0; index < 2; index++) {
        const tn_tensor* rows = tfl_ranked_input(op, 1 + index, RANK);
        tn_tensor type = tn_tensor_of(rows->dtype, rows->rank, rows->dims);
        type.dims[POSITIONS] = capacity ? capacity : DEFAULT_CAPACITY;
        const tfl_value cache = {.variable = tfl_kv_cache(op, index)};
        if (!cache.variable) return NULL;
        tfl_start_at_zero(op->emitter, cache.variable, &type);
        const tn_tensor* updated =
            tfl_update_cache(builder, tfl_read(op->emitter, cache), rows, POSITIONS, start);
        tfl_assign(op->emitter, cache.variable, updated);
        tfl_set_output(op, index, updated);
    }
    return NULL;
}

/// Rows count up to the first whose position is lower than the one before: the rest is padding.
/// Returns each row's own index, or for padding that of the last row that counts.
static const tn_tensor* rows_that_count(tn_builder* builder, const tn_tensor* positions) {
    const tn_tensor* rows = reader_ramp(builder, TN_I32, positions->dims[0], 0, 1);
    const tn_tensor* previous = tn_build_binary_scalar(
        builder, TN_BINARY_MAX, tn_build_binary_scalar(builder, TN_BINARY_SUB, rows, 1), 0);
    const tn_tensor* falls = tn_build_compare(builder, TN_COMPARE_LESS, positions,
                                              tn_build_gather(builder, positions, previous, 0));
    const tn_tensor* limits = tn_build_select(
        builder, falls, previous, reader_size_scalar(builder, TN_I32, positions->dims[0]));
    return tn_build_binary(builder, TN_BINARY_MIN, rows,
                           tn_build_reduce(builder, TN_REDUCE_MIN, limits, 1, true));
}

/// `cache` with the rows `picks` of `rows` at their positions, which may be any.
static const tn_tensor* scatter_rows(tn_builder* builder, const tn_tensor* cache,
                                     const tn_tensor* rows, const tn_tensor* positions,
                                     const tn_tensor* picks) {
    positions = tfl_checked(builder, TN_CHECK_INDEX, tn_build_gather(builder, positions, picks, 0));
    const tn_tensor* inputs[] = {
        reader_drop_axes(builder, cache, 1U << BATCH),
        reader_insert_axis(builder, positions, 1),
        tn_build_gather(builder, reader_drop_axes(builder, rows, 1U << BATCH), picks, 0),
    };
    const tn_tensor* updated = tn_build_op(
        builder, TN_OP_SCATTER_ND, TN_DESC(tn_scatter_desc, .kind = TN_SCATTER_UPDATE), 3, inputs);
    return reader_insert_axis(builder, updated, BATCH);
}

const tn_tensor* tfl_update_external_kv_cache(tfl_op* op) {
    enum { CACHES = 0, POSITION_INPUT = 2, ROWS = 3 };
    tn_builder* builder = op->builder;
    const tn_tensor* positions = tfl_ranked_input(op, POSITION_INPUT, 1);
    const bool is_one_token = tn_size_equals(builder, positions->dims[0], 1);
    const tn_tensor* picks = is_one_token ? NULL : rows_that_count(builder, positions);
    for (uint32_t index = 0; index < 2; index++) {
        const tn_tensor* cache = tfl_ranked_input(op, CACHES + index, RANK);
        const tn_tensor* rows = tfl_ranked_input(op, ROWS + index, RANK);
        if (!tn_size_equals(builder, rows->dims[POSITIONS], positions->dims[0])) {
            return tfl_reject(op, "it needs one position for each new row");
        }
        tfl_set_output(op, index,
                       is_one_token ? tfl_update_cache(builder, cache, rows, POSITIONS, positions)
                                    : scatter_rows(builder, cache, rows, positions, picks));
    }
    return NULL;
}
