#include "random_node.h"

#include <math.h>

static void draw_clamp(drawing* d) {
    d->node.has_clamp = d->node.op == TN_OP_CLAMP || one_in(d, 4);
    d->node.clamp_min = one_in(d, 4) ? -INFINITY : (float)draw(d, -12, 1) / 4;
    d->node.clamp_max = one_in(d, 4) ? INFINITY : (float)draw(d, 1, 24) / 4;
}

static void draw_multipliers(drawing* d, int64_t channels) {
    if (one_in(d, 2) || channels > (int64_t)TN_COUNT(d->multipliers)) return;
    d->node.multiplier_count = one_in(d, 2) ? 1 : (uint32_t)channels;
    d->node.multipliers = d->multipliers;
    for (uint32_t i = 0; i < d->node.multiplier_count; i++) {
        const int exponent = one_in(d, 4) ? draw(d, -45, 35) : draw(d, -14, -6);
        d->multipliers[i] = ldexp(draw(d, -2, 8) / 3.0, exponent);
    }
}

static void elementwise(drawing* d, int inputs) {
    const tn_tensor shape = draw_shape(d, 0, TN_MAX_RANK);
    for (int i = 0; i < inputs; i++) {
        const tn_tensor type = draw_similar_type(d);
        add_input(d, type, inputs > 1 ? draw_part_of(d, shape) : shape);
    }
    if (d->node.op != TN_OP_COMPARE) d->stated[0] = draw_similar_type(d);
}

static void conversion(drawing* d) {
    const tn_op op = d->node.op;
    const tn_tensor shape = draw_shape(d, 0, 3);
    tn_tensor other = draw_type(d);
    if (op != TN_OP_RESCALE && tn_is_quantized(&d->type) && shape.rank && one_in(d, 2)) {
        d->type = draw_channel_type(d, d->type, shape, draw(d, 0, shape.rank - 1));
    }
    if (op == TN_OP_QUANTIZE || op == TN_OP_DEQUANTIZE)
        other = PLAIN(one_in(d, 6) ? TN_F64 : draw(d, TN_F32, TN_BF16));
    add_input(d, op == TN_OP_QUANTIZE ? other : d->type, shape);
    d->stated[0] = op == TN_OP_QUANTIZE ? d->type : other;
    if (op == TN_OP_TABLE) add_input(d, other, SHAPE(d->type.dtype == TN_I16 ? 65536 : 256));
    if (op != TN_OP_RESCALE) return;
    draw_multipliers(d, tn_tensor_channels(&shape));
    draw_clamp(d);
}

/// Adds the weights and bias of a product, and states its output.
static void weights(drawing* d, tn_tensor shape, int32_t channel_axis) {
    const tn_tensor channels = SHAPE(shape.dims[channel_axis]);
    const bool biased = d->node.op != TN_OP_MATMUL;
    draw_clamp(d);
    const tn_dtype dtype = d->type.dtype;
    if (tn_dtype_size(dtype) > 2 || tn_dtype_is_float(dtype) || dtype == TN_U16) {
        add_input(d, d->type, shape);
        if (biased) add_optional(d, one_in(d, 2) ? PLAIN(TN_F32) : d->type, channels);
        return;
    }
    tn_tensor type = draw_quantization(d, draw(d, TN_I8, TN_U8));
    if (one_in(d, 2)) type = draw_channel_type(d, type, shape, channel_axis);
    add_input(d, one_in(d, 6) ? PLAIN(type.dtype) : type, shape);
    const tn_dtype bias = d->type.dtype == TN_I16 && one_in(d, 2) ? TN_I64 : TN_I32;
    if (biased) add_optional(d, one_in(d, 2) ? PLAIN(bias) : draw_quantization(d, bias), channels);
    if (one_in(d, 4)) {
        d->stated[0] = PLAIN(draw(d, TN_I64, TN_I32));
        return;
    }
    d->stated[0] = draw_quantization(d, draw(d, TN_I16, TN_U8));
    d->stated[0].scale *= 16;
    draw_multipliers(d, channels.dims[0]);
}

static tn_tensor with_matrix(tn_tensor batch, int64_t rows, int64_t columns, bool transposed) {
    batch.dims[batch.rank++] = transposed ? columns : rows;
    batch.dims[batch.rank++] = transposed ? rows : columns;
    return batch;
}

static void matmul(drawing* d) {
    tn_matmul_desc* desc = DESCRIBE(d, tn_matmul_desc, one_in(d, 2));
    desc->transpose_b = one_in(d, 2);
    const tn_tensor sizes = draw_shape(d, 3, 3);
    const tn_tensor batch = draw_shape(d, 0, 2);
    const int64_t* n = sizes.dims;
    add_input(d, d->type, with_matrix(draw_part_of(d, batch), n[0], n[1], desc->transpose_a));
    const tn_tensor b = with_matrix(draw_part_of(d, batch), n[1], n[2], desc->transpose_b);
    weights(d, b, (int32_t)b.rank - 1 - desc->transpose_b);
}

static void matmul_integer(drawing* d) {
    const tn_tensor codes = PLAIN(draw(d, TN_I8, TN_U8));
    add_input(d, codes, draw_shape(d, 2, 3));
    const tn_tensor shape = SHAPE(tn_tensor_channels(d->inputs[0]), draw_size(d));
    tn_tensor type = draw_quantization(d, draw(d, TN_I8, TN_U8));
    if (one_in(d, 2)) type = draw_channel_type(d, type, shape, 1);
    add_input(d, one_in(d, 4) ? PLAIN(type.dtype) : type, shape);
    add_input(d, codes, draw_shape(d, 0, 0));
}

static void block_op(drawing* d) {
    tn_blocks_desc* desc = DESCRIBE(d, tn_blocks_desc, 1 << draw(d, 1, 3));
    desc->block_size = draw(d, 1, 8);
    desc->depth = one_in(d, 2) ? desc->block_size * draw(d, 1, 3) : draw(d, 1, 20);
    desc->is_signed = one_in(d, 2);
    const bool is_product = d->node.op == TN_OP_BLOCK_MATMUL;
    const tn_tensor real = one_in(d, 8) ? d->type : PLAIN(draw(d, TN_F32, TN_BF16));
    const int64_t rows = draw_size(d);
    tn_tensor first = draw_shape(d, 0, 2);
    if (is_product) {
        first.dims[first.rank++] = desc->depth;
        add_input(d, real, first);
    } else {
        add_values(d, PLAIN(one_in(d, 2) ? TN_I32 : TN_I64), first, -rows, rows - !one_in(d, 8));
    }
    add_input(d, PLAIN(TN_U8), SHAPE(rows, (desc->depth * desc->bits + 7) / 8 + one_in(d, 4)));
    const tn_tensor blocks = SHAPE(rows, (desc->depth - 1) / desc->block_size + 1);
    const tn_tensor scale = one_in(d, 3) ? PLAIN(draw(d, TN_F32, TN_BF16)) : real;
    add_input(d, scale, blocks);
    add_optional(d, one_in(d, 3) ? scale : PLAIN(desc->is_signed ? TN_I8 : TN_U8), blocks);
    if (is_product) add_optional(d, real, SHAPE(rows));
}

static void convolution(drawing* d) {
    const tn_op op = d->node.op;
    const uint32_t rank = op == TN_OP_CONV3D ? 5 : 4;
    tn_conv_desc* desc = DESCRIBE(d, tn_conv_desc, draw(d, 1, 3));
    tn_tensor x = draw_shape(d, rank, rank);
    tn_tensor kernel = x;
    for (uint32_t i = 0; i < rank - 2; i++) {
        const int least = op == TN_OP_TRANSPOSE_CONV2D ? -2 : 0;
        kernel.dims[i + 1] = draw(d, 1, 3);
        desc->strides[i] = draw(d, 1, 3);
        desc->dilations[i] = draw(d, 1, 2);
        desc->pad_before[i] = draw(d, least, 3);
        desc->pad_after[i] = draw(d, least, 2);
    }
    kernel.dims[0] = desc->groups * draw_size(d);
    if (op == TN_OP_DEPTHWISE_CONV2D) {
        kernel.dims[0] = 1;
        kernel.dims[3] *= desc->groups;
    } else {
        x.dims[rank - 1] *= desc->groups;
    }
    add_input(d, d->type, x);
    weights(d, kernel, op == TN_OP_DEPTHWISE_CONV2D ? 3 : 0);
}

static void pool(drawing* d) {
    const uint32_t rank = d->node.op == TN_OP_POOL3D ? 5 : 4;
    tn_pool_desc* desc = DESCRIBE(d, tn_pool_desc, draw(d, TN_POOL_MAX, TN_POOL_L2));
    for (uint32_t i = 0; i < rank - 2; i++) {
        desc->window[i] = draw(d, 1, 3);
        desc->strides[i] = draw(d, 1, 3);
        desc->dilations[i] = draw(d, 1, 2);
        desc->pad_before[i] = draw(d, 0, 2);
        desc->pad_after[i] = draw(d, 0, 2);
        desc->overhang[i] = draw(d, 0, 1);
    }
    desc->count_padding = one_in(d, 2);
    add_input(d, d->type, draw_shape(d, rank, rank));
    draw_clamp(d);
}

static void einsum(drawing* d) {
    char* text = DESCRIBE(d, tn_einsum_desc, "")->equation;
    const tn_tensor sizes = draw_shape(d, 4, 4);
    const tn_tensor batch = draw_shape(d, 0, 2);
    for (int operands = draw(d, 1, 3); operands > 0; operands--) {
        const bool has_ellipsis = one_in(d, 3);
        tn_tensor shape = has_ellipsis ? draw_part_of(d, batch) : PLAIN(TN_F32);
        if (has_ellipsis) text = stpcpy(text, "...");
        for (int axes = draw(d, 0, 3); axes > 0; axes--) {
            const int label = draw(d, 0, 3);
            *text++ = "abcZ"[label];
            shape.dims[shape.rank++] = one_in(d, 10) ? 1 : sizes.dims[label];
        }
        if (operands > 1) *text++ = ',';
        add_input(d, d->type, shape);
    }
    if (one_in(d, 3)) return;
    text = stpcpy(text, one_in(d, 4) ? "->" : "->...");
    for (int axes = draw(d, 0, 2); axes > 0; axes--) *text++ = "abcZ"[draw(d, 0, 3)];
}

/// Lengths or starts, of which a few are not from 0 to `most`.
static void add_per_batch(drawing* d, int64_t batch, int64_t most) {
    const int64_t beyond = one_in(d, 8);
    const int64_t count = one_in(d, 3) ? 1 : batch;
    add_values(d, PLAIN(TN_I32), SHAPE(count), -beyond, most + (beyond || !most));
}

static void attention(drawing* d) {
    tn_attention_desc* desc = DESCRIBE(d, tn_attention_desc, 0.4F, (float)draw(d, 0, 1) * 3);
    desc->causal = one_in(d, 2);
    desc->causal_offset = draw(d, -2, 2);
    const tn_tensor k = draw_shape(d, 4, 4);
    tn_tensor q = k;
    q.dims[1] *= draw(d, 1, 2);
    q.dims[2] = draw_size(d);
    add_input(d, d->type, q);
    add_input(d, d->type, k);
    add_input(d, d->type, SHAPE(k.dims[0], k.dims[1], k.dims[2], draw_size(d)));
    q.dims[3] = k.dims[2];
    add_optional(d, d->type, draw_part_of(d, q));
    add_optional(d, PLAIN(TN_BOOL), draw_part_of(d, q));
    desc->nan_rows = draw(d, 0, TN_NAN_ROWS_ZERO_WEIGHTS);
    desc->fill = one_in(d, 2) ? -INFINITY : -2;
    desc->fills_where_true = one_in(d, 2);
    if (desc->causal && one_in(d, 2)) desc->window = draw(d, 1, 3);
    if (one_in(d, 2)) add_per_batch(d, k.dims[0], k.dims[2]);
}

static void cache_update(drawing* d) {
    const tn_tensor cache = draw_shape(d, 1, 4);
    const int32_t axis = DESCRIBE(d, tn_axis_desc, draw(d, 0, cache.rank - 1))->axis;
    tn_tensor rows = cache;
    rows.dims[axis] = draw(d, 0, cache.dims[axis]);
    add_input(d, d->type, cache);
    add_input(d, d->type, rows);
    add_per_batch(d, axis ? cache.dims[0] : 1, cache.dims[axis] - rows.dims[axis]);
}

static void random_numbers(drawing* d) {
    tn_random_desc* desc = DESCRIBE(d, tn_random_desc, draw(d, 1, TN_RANDOM_NORMAL));
    const tn_tensor shape = draw_shape(d, 0, 4);
    desc->rank = shape.rank;
    memcpy(desc->dims, shape.dims, sizeof desc->dims);
    add_input(d, PLAIN(TN_I64), SHAPE(1));
}

/// Only a fixed number of samples has a lowering.
static void roi_align(drawing* d) {
    tn_roi_align_desc* desc = DESCRIBE(d, tn_roi_align_desc, draw(d, 1, TN_ROI_MAX), .scale = 1.5F);
    for (int i = 0; i < 2; i++) desc->size[i] = draw(d, 1, 4);
    desc->samples = draw(d, 1, 4);
    desc->half_pixel = one_in(d, 2);
    const tn_tensor x = draw_shape(d, 4, 4);
    const int64_t boxes = draw_size(d);
    add_input(d, d->type, x);
    add_input(d, d->type, SHAPE(boxes, 4));
    add_values(d, PLAIN(draw(d, TN_I64, TN_I32)), SHAPE(boxes), -1, x.dims[0] - 1);
}

static void rotary(drawing* d) {
    tn_tensor x = draw_shape(d, 1, 4);
    x.dims[x.rank - 1] *= 2;
    add_input(d, d->type, x);
    add_input(d, d->type, draw_part_of(d, x));
    add_input(d, d->type, draw_part_of(d, x));
}

static void normalization(drawing* d, tn_tensor x, int32_t axis) {
    const tn_op op = d->node.op;
    DESCRIBE(d, tn_norm_desc, axis, 0.01F);
    const tn_tensor type = one_in(d, 2) ? PLAIN(TN_F32) : draw_similar_type(d);
    const tn_tensor channels = SHAPE(op == TN_OP_BATCH_NORM ? x.dims[axis] : x.dims[x.rank - 1]);
    const bool per_channel = op == TN_OP_BATCH_NORM || op == TN_OP_INSTANCE_NORM;
    if (op == TN_OP_BATCH_NORM) {
        add_input(d, type, channels);
        add_values(d, PLAIN(TN_F32), channels, 0, 4);
        draw_clamp(d);
    }
    const int parameters = op == TN_OP_L2_NORM ? 0 : 2 - (op == TN_OP_RMS_NORM);
    for (int i = 0; i < parameters; i++) {
        add_optional(d, type, per_channel ? channels : draw_part_of(d, x));
    }
}

/// The ops that compute along axes of one tensor.
static void along_axes(drawing* d) {
    const tn_op op = d->node.op;
    const tn_tensor x = draw_shape(d, 1, one_in(d, 5) ? TN_MAX_RANK : 4);
    const int32_t axis = draw(d, 0, x.rank - 1);
    const int32_t first = draw(d, 0, 1);
    const int32_t second = draw(d, 0, 1);
    add_input(d, d->type, x);
    if (op != TN_OP_ARG_MIN_MAX && op != TN_OP_TOP_K) d->stated[0] = draw_similar_type(d);
    if (op == TN_OP_REDUCE) {
        const int32_t kind = draw(d, TN_REDUCE_SUM, TN_REDUCE_PRODUCT);
        DESCRIBE(d, tn_reduce_desc, kind, (uint32_t)draw(d, 0, (1 << x.rank) - 1), first);
        if (kind == TN_REDUCE_MAX || kind == TN_REDUCE_MIN) d->stated[0] = d->type;
    } else if (op == TN_OP_ARG_MIN_MAX) {
        DESCRIBE(d, tn_arg_desc, axis, first, second);
        d->stated[0] = PLAIN(draw(d, TN_I64, TN_I32));
    } else if (op == TN_OP_CUMSUM) {
        DESCRIBE(d, tn_cumsum_desc, axis, first, second);
    } else if (op == TN_OP_TOP_K) {
        DESCRIBE(d, tn_top_k_desc, axis, draw(d, 0, x.dims[axis]), first);
        d->node.output_count = 2;
    } else if (op == TN_OP_SOFTMAX || op == TN_OP_LOG_SOFTMAX) {
        DESCRIBE(d, tn_softmax_desc, axis, (first ? 1.0F : -0.7F) * (second ? 1.0F : 3.0F));
    } else if (op == TN_OP_LOCAL_RESPONSE_NORM) {
        const float beta = (float)draw(d, -10, 50) / 20;
        DESCRIBE(d, tn_lrn_desc, x.rank == 4, draw(d, 0, 6), first + second, 1.5F, 0.3F, beta);
    } else {
        normalization(d, x, axis);
    }
}

static void add_gate_operands(drawing* d, tn_dtype dtype, tn_tensor shape, uint32_t gates) {
    for (int gate = 0; gate < 4; gate++) {
        tn_tensor type = d->type;
        if (tn_is_quantized(&d->type)) {
            type = draw_quantization(d, dtype);
            type.scale /= 4;
            type.zero_point = 0;
        }
        if (gates >> gate & 1) {
            add_input(d, type, shape);
        } else {
            d->node.input_count++;
        }
    }
}

/// Adds x, and returns the batch size.
static int64_t add_sequence(drawing* d, bool time_major) {
    const tn_tensor x = draw_shape(d, 2, 3);
    add_input(d, d->type, x);
    return x.dims[x.rank == 3 && time_major];
}

static void lstm(drawing* d) {
    const bool integer = tn_is_quantized(&d->type);
    if (integer) d->type = draw_quantization(d, TN_I8);
    tn_lstm_desc* desc = DESCRIBE(d, tn_lstm_desc, one_in(d, 2), .hidden_scale = 0.007F,
                                  .gate_scales = {1e-3F, 4e-4F, 0x1p-12F, 3e-3F});
    desc->reverse = one_in(d, 2);
    desc->cell_clip = (float)draw(d, 0, 1) * 0.8F;
    desc->projection_clip = (float)draw(d, 0, 1) * 0.6F;
    desc->hidden_zero_point = draw(d, -9, 9);
    if (!integer) desc->activation = draw(d, TN_CELL_TANH, TN_CELL_IDENTITY);
    if (!integer) desc->gate_clip = (float)draw(d, 0, 1) * 1.5F;
    const int64_t batch = add_sequence(d, desc->time_major);
    const int64_t cells = draw(d, 3, 6);
    const bool projected = one_in(d, 2);
    const int64_t size = projected ? draw_size(d) : cells;
    const tn_tensor cell = {sizeof cell, TN_I16, .scale = ldexpf(1, draw(d, -15, -9))};
    add_input(d, draw_similar_type(d), SHAPE(batch, size));
    add_input(d, integer ? cell : d->type, SHAPE(batch, cells));
    const uint32_t gates = one_in(d, 2) ? 0xE : 0xF;
    add_gate_operands(d, TN_I8, SHAPE(cells, tn_tensor_channels(d->inputs[0])), gates);
    add_gate_operands(d, TN_I8, SHAPE(cells, size), gates);
    add_gate_operands(d, TN_I32, SHAPE(cells), gates & (uint32_t)draw(d, 0, 15));
    add_gate_operands(d, TN_I16, SHAPE(cells), one_in(d, 2) ? gates & 0xB : 0);
    add_gate_operands(d, TN_I16, SHAPE(cells), one_in(d, 2) ? gates : 0);
    d->node.output_count = 3;
    if (!projected) return;
    add_input(d, draw_similar_type(d), SHAPE(size, cells));
    add_optional(d, integer ? PLAIN(TN_I32) : d->type, SHAPE(size));
}

static void quantized_lstm(drawing* d) {
    const tn_tensor activation = {sizeof activation, TN_U8, .scale = 0x1p-7F, .zero_point = 128};
    const tn_tensor cell = {sizeof cell, TN_I16, .scale = 0x1p-11F};
    const tn_tensor sizes = draw_shape(d, 3, 3);
    const int64_t* n = sizes.dims;
    add_input(d, activation, SHAPE(n[0], n[1]));
    add_input(d, activation, SHAPE(n[0], n[2]));
    add_input(d, cell, SHAPE(n[0], n[2]));
    add_input(d, draw_quantization(d, TN_U8), SHAPE(4 * n[2], n[1] + n[2]));
    add_input(d, PLAIN(TN_I32), SHAPE(4 * n[2]));
    d->node.output_count = 2;
}

static void gru(drawing* d) {
    tn_gru_desc* desc = DESCRIBE(d, tn_gru_desc, one_in(d, 2));
    desc->reverse = one_in(d, 2);
    desc->activation = draw(d, TN_CELL_TANH, TN_CELL_RELU6);
    desc->linear_before_reset = one_in(d, 2);
    desc->gate_clip = (float)draw(d, 0, 1) * 1.5F;
    const int64_t batch = add_sequence(d, desc->time_major);
    const int64_t units = draw_size(d);
    add_input(d, d->type, SHAPE(batch, units));
    add_input(d, d->type, SHAPE(3 * units, tn_tensor_channels(d->inputs[0])));
    add_input(d, d->type, SHAPE(3 * units, units));
    for (int i = 0; i < 2; i++) add_optional(d, d->type, SHAPE(3 * units));
    d->node.output_count = 2;
}

static void detection(drawing* d) {
    DESCRIBE(d, tn_detection_desc, 2, 3, 1, one_in(d, 2), 2, 0.1F, 0.5F, {10, 10, 5, 5});
    const int64_t anchors = draw_size(d);
    add_input(d, d->type, SHAPE(1, anchors, 4));
    add_input(d, d->type, SHAPE(1, anchors, draw(d, 2, 3)));
    add_input(d, d->type, SHAPE(anchors, 4));
    d->node.output_count = 4;
}

static void selection(drawing* d) {
    const tn_op op = d->node.op;
    d->node.output_count = op == TN_OP_NONZERO ? 2 : op == TN_OP_UNIQUE ? 4 : 3;
    if (op == TN_OP_NONZERO) {
        add_values(d, d->type, draw_shape(d, 0, 4), -1, 1);
    } else if (op == TN_OP_UNIQUE) {
        DESCRIBE(d, tn_unique_desc, one_in(d, 2));
        add_values(d, d->type, draw_shape(d, 2, 2), -1, 1);
    } else {
        DESCRIBE(d, tn_suppression_desc, 3, one_in(d, 2));
        const tn_tensor scores = draw_shape(d, 3, 3);
        add_input(d, PLAIN(TN_F32), SHAPE(scores.dims[0], scores.dims[2], 4));
        add_input(d, PLAIN(TN_F32), scores);
        add_values(d, PLAIN(TN_F32), SHAPE(1), 0, 1);
        add_optional(d, PLAIN(TN_F32), SHAPE(1));
    }
}

static void pointwise(drawing* d) {
    switch (d->node.op) {
        case TN_OP_UNARY:
            DESCRIBE(d, tn_unary_desc, draw(d, TN_UNARY_ABS, TN_UNARY_NOT));
            elementwise(d, 1);
            break;
        case TN_OP_BINARY: {
            const int32_t last = one_in(d, 2) ? TN_BINARY_MUL : TN_BINARY_SHIFT_RIGHT;
            DESCRIBE(d, tn_binary_desc, draw(d, TN_BINARY_ADD, last));
            elementwise(d, 2);
            draw_clamp(d);
            break;
        }
        case TN_OP_COMPARE:
            DESCRIBE(d, tn_compare_desc, draw(d, TN_COMPARE_EQUAL, TN_COMPARE_GREATER_EQUAL));
            elementwise(d, 2);
            break;
        case TN_OP_ACTIVATION:
            DESCRIBE(d, tn_activation_desc, draw(d, 1, TN_ACTIVATION_SWISH), 0.3F, 0.4F);
            elementwise(d, 1);
            break;
        case TN_OP_PRELU: elementwise(d, 2); break;
        case TN_OP_ADD_MUL_ADD:
            elementwise(d, 4);
            d->node.output_count = (uint32_t)draw(d, 1, 2);
            d->stated[1] = draw_similar_type(d);
            draw_clamp(d);
            break;
        case TN_OP_FAKE_QUANTIZE: {
            tn_fake_quantize_desc* desc = DESCRIBE(d, tn_fake_quantize_desc, .max = 1.5F);
            desc->min = (float)draw(d, -6, 2) / 4;
            desc->bits = draw(d, 2, 16);
            desc->narrow_range = one_in(d, 2);
            desc->output_codes = one_in(d, 2);
            elementwise(d, 1);
            break;
        }
        default: add_input(d, d->type, draw_shape(d, 0, 3)); draw_clamp(d);
    }
}

void draw_node(drawing* d) {
    switch (d->node.op) {
        case TN_OP_UNARY ... TN_OP_COMPARE:
        case TN_OP_CLAMP ... TN_OP_FAKE_QUANTIZE: pointwise(d); break;
        case TN_OP_CAST ... TN_OP_TABLE: conversion(d); break;
        case TN_OP_MATMUL: matmul(d); break;
        case TN_OP_FULLY_CONNECTED:
            add_input(d, d->type, draw_shape(d, 1, 3));
            weights(d, SHAPE(draw_size(d), tn_tensor_channels(d->inputs[0])), 0);
            break;
        case TN_OP_CONV2D:
        case TN_OP_DEPTHWISE_CONV2D ... TN_OP_CONV3D: convolution(d); break;
        case TN_OP_POOL2D:
        case TN_OP_POOL3D: pool(d); break;
        case TN_OP_RESIZE: {
            tn_resize_desc* desc = DESCRIBE(d, tn_resize_desc, draw(d, 1, TN_RESIZE_BILINEAR));
            desc->coordinates = draw(d, 0, TN_COORDINATES_HALF_PIXEL);
            for (int i = 0; i < 2; i++) desc->size[i] = draw(d, 1, 9);
            add_input(d, d->type, draw_shape(d, 4, 4));
            break;
        }
        case TN_OP_REDUCE ... TN_OP_TOP_K:
        case TN_OP_SOFTMAX ... TN_OP_LOCAL_RESPONSE_NORM: along_axes(d); break;
        case TN_OP_EINSUM: einsum(d); break;
        case TN_OP_ATTENTION: attention(d); break;
        case TN_OP_NONZERO ... TN_OP_UNIQUE: selection(d); break;
        case TN_OP_CACHE_UPDATE: cache_update(d); break;
        case TN_OP_RANDOM: random_numbers(d); break;
        case TN_OP_ROI_ALIGN: roi_align(d); break;
        case TN_OP_ROTARY: rotary(d); break;
        case TN_OP_DYNAMIC_QUANTIZE:
            add_input(d, d->type, draw_shape(d, 0, 3));
            d->node.output_count = 3;
            break;
        case TN_OP_MATMUL_INTEGER: matmul_integer(d); break;
        case TN_OP_BLOCK_MATMUL:
        case TN_OP_BLOCK_GATHER: block_op(d); break;
        case TN_OP_LSTM: lstm(d); break;
        case TN_OP_QUANTIZED_LSTM: quantized_lstm(d); break;
        case TN_OP_GRU: gru(d); break;
        case TN_OP_CHECK:
            DESCRIBE(d, tn_check_desc, draw(d, TN_CHECK_INDEX, TN_CHECK_DIVISOR));
            add_input(d, d->type, draw_shape(d, 0, 1));
            break;
        case TN_OP_DETECTION_POST_PROCESS: detection(d); break;
        default: draw_movement(d);
    }
}
