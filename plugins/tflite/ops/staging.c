#include "staging.h"

#define INPUT(index) (1U << (index))

/// The inputs whose elements a handler reads, as sizes or as numbers.
static const struct {
    tfl_emit_op* emit;
    uint16_t inputs;
} value_inputs[] = {
    {tfl_arg_min_max, INPUT(1)},
    {tfl_batch_space, INPUT(1) | INPUT(2)},
    {tfl_broadcast_args, INPUT(0) | INPUT(1)},
    {tfl_broadcast_to, INPUT(1)},
    {tfl_cumsum, INPUT(1)},
    {tfl_dilate, INPUT(1)},
    {tfl_expand_dims, INPUT(1)},
    {tfl_fill, INPUT(0)},
    {tfl_multinomial, INPUT(1)},
    {tfl_non_max_suppression, INPUT(2)},
    {tfl_one_hot, INPUT(1)},
    {tfl_pad, INPUT(1)},
    {tfl_random, INPUT(0)},
    {tfl_range, INPUT(0) | INPUT(1) | INPUT(2)},
    {tfl_reduce, INPUT(1)},
    {tfl_reshape, INPUT(1)},
    {tfl_resize, INPUT(1)},
    {tfl_reverse, INPUT(1)},
    {tfl_rfft2d, INPUT(1)},
    {tfl_scatter_nd, INPUT(2)},
    {tfl_slice, INPUT(1) | INPUT(2)},
    {tfl_sparse_to_dense, INPUT(1)},
    {tfl_split, INPUT(0)},
    {tfl_split_v, INPUT(1) | INPUT(2)},
    {tfl_strided_slice, INPUT(1) | INPUT(2) | INPUT(3)},
    {tfl_tile, INPUT(1)},
    {tfl_top_k, INPUT(1)},
    {tfl_transpose, INPUT(1)},
    {tfl_transpose_conv, INPUT(0)},
    {tfl_transpose_conv_3d, INPUT(0)},
    {tfl_unsorted_segment, INPUT(2)},
};

static tfl_emit_op* const arithmetic[] = {
    tfl_add_n,         tfl_binary,      tfl_broadcast_args, tfl_cast,    tfl_compare,
    tfl_concatenation, tfl_expand_dims, tfl_floor_division, tfl_gather,  tfl_max_min,
    tfl_pack,          tfl_reduce,      tfl_reshape,        tfl_reverse, tfl_select,
    tfl_slice,         tfl_split,       tfl_split_v,        tfl_squeeze, tfl_strided_slice,
    tfl_transpose,     tfl_unary,       tfl_unpack,
};

reader_traits tfl_traits_of(const tfl_builtin* builtin) {
    if (!builtin) return (reader_traits){0};
    reader_traits traits = {
        .is_pure = builtin->emit != tfl_random && builtin->emit != tfl_multinomial,
        .reads_only_shapes = builtin->emit == tfl_shape_or_rank};
    for (size_t index = 0; index < TN_COUNT(value_inputs); index++) {
        if (value_inputs[index].emit != builtin->emit) continue;
        traits.value_inputs = value_inputs[index].inputs;
    }
    for (size_t index = 0; index < TN_COUNT(arithmetic); index++) {
        traits.is_arithmetic |= arithmetic[index] == builtin->emit;
    }
    return traits;
}

const tfl_halves* tfl_halves_of(const tfl_builtin* builtin) {
    static const struct {
        tfl_emit_op* emit;
        tfl_halves halves;
    } table[] = {
        {tfl_range, {tfl_count_range, tfl_finish_range, INPUT(0) | INPUT(1) | INPUT(2), 1}},
        {tfl_segment_sum, {tfl_count_segments, tfl_finish_segment_sum, INPUT(1), 2}},
        {tfl_unique, {tfl_count_unique, tfl_finish_unique, INPUT(0), 3}},
        {tfl_where, {tfl_count_where, tfl_finish_where, INPUT(0), 2}},
    };
    for (size_t index = 0; builtin && index < TN_COUNT(table); index++) {
        if (table[index].emit == builtin->emit) return &table[index].halves;
    }
    return NULL;
}
