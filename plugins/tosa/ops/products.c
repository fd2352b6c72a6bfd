/// Convolutions and matrix products.
#include "ops/translation.h"

/// The operands of one TOSA product.
typedef struct product {
    tosa_value x;
    tosa_value weights;
    tosa_value bias;
    tosa_value x_zero;
    tosa_value weights_zero;
    /// Zero points that differ by output channel, which TOSA lacks. Its type is 0 without them.
    tosa_value channel_zeros;
} product;

static tosa_value channel_zeros_of(tosa_graph* g, const tn_tensor* weights) {
    const int64_t channels = weights->dims[weights->channel_axis];
    tosa_value zeros = tosa_any(TN_I32, TOSA_SHAPE(channels));
    zeros.range = tn_dtype_range(TN_I8);
    int32_t* elements = tosa_add_constant(g, &zeros);
    for (int64_t i = 0; elements && i < channels; i++) {
        elements[i] = tn_zero_point_at(weights, i) + tosa_offset_of(weights->dtype);
    }
    return zeros;
}

/// Reads the node's operands in these shapes; one without a bias has none here either.
static product operands_of(tosa_translation* t, const tn_node* node, tosa_shape x,
                           tosa_shape weights) {
    tosa_graph* g = t->graph;
    product p = {tosa_operand_as(t, node->inputs[0], x)};
    p.weights = tosa_operand_as(t, node->inputs[1], weights);
    if (p.x.dtype != p.weights.dtype || (p.x.dtype != TN_F32 && p.x.dtype != TN_I8)) {
        tosa_refuse(g, "TOSA's products with 32-bit sums take f32 or 8-bit operands, not %s",
                    tn_dtype_name(node->inputs[0]->dtype));
    }
    p.x_zero = tosa_scalar(g, p.x.dtype, tosa_zero_point(g, node->inputs[0]));
    if (tosa_has_one_zero_point(node->inputs[1])) {
        p.weights_zero = tosa_scalar(g, p.x.dtype, tosa_zero_point(g, node->inputs[1]));
    } else {
        p.weights_zero = tosa_scalar(g, p.x.dtype, 0);
        p.channel_zeros = channel_zeros_of(g, node->inputs[1]);
    }
    if (tn_node_input(node, 2)) p.bias = tosa_operand(t, node->inputs[2]);
    return p;
}

static tn_dtype sum_type(const product* p) {
    return p->x.dtype == TN_F32 ? TN_F32 : TN_I32;
}

/// One TOSA product. Zero points by channel come off afterwards, times the sum of the inputs of
/// each output, which is the same product with weights of 1.
static tosa_value multiply(tosa_graph* g, tosa_op op, flat_ref attributes, product p,
                           tosa_shape shape) {
    const tosa_value y = tosa_any(sum_type(&p), shape);
    if (p.channel_zeros.dtype) {
        const tosa_value zeros = p.channel_zeros;
        p.channel_zeros.dtype = 0;
        const tosa_value sums = multiply(g, op, attributes, p, shape);
        p.weights = tosa_broadcast(g, tosa_like(g, p.weights, 1), p.weights.shape);
        p.bias.dtype = 0;
        return tosa_sub(g, sums, tosa_mul(g, multiply(g, op, attributes, p, shape), zeros));
    }
    if (op == TOSA_MATMUL) {
        return TOSA_OPERATOR(g, op, attributes, y, p.x, p.weights, p.x_zero, p.weights_zero);
    }
    if (!p.bias.dtype) p.bias = tosa_scalar(g, y.dtype, 0);
    return TOSA_OPERATOR(g, op, attributes, y, p.x, p.weights, p.bias, p.x_zero, p.weights_zero);
}

static tosa_value finish(tosa_graph* g, tosa_value sums, const tn_node* node) {
    return tn_is_quantized(node->outputs[0]) ? tosa_requantize(g, sums, node) : sums;
}

/// The transposed convolution has no `dilations`.
static tosa_value convolve(tosa_graph* g, tosa_op op, const product* p, tosa_shape shape,
                           const int64_t padding[static 4], const int32_t* strides,
                           const int32_t* dilations) {
    flat_field fields[5] = {flat_object(flat_int32_vector(&g->file, 4, padding))};
    size_t count = 1;
    fields[count++] = tosa_pair(g, strides);
    if (dilations) fields[count++] = tosa_pair(g, dilations);
    // No local error bound, so that a compiler may use Winograd or FFT.
    fields[count++] = flat_scalar(false);
    fields[count++] = flat_scalar(tosa_type_of(sum_type(p)));
    return multiply(g, op, flat_table(&g->file, count, fields), *p, shape);
}

/// TOSA has no groups, so each is a convolution of its own.
static tosa_value convolve_groups(tosa_graph* g, const product* whole, tosa_shape shape,
                                  const int64_t padding[static 4], const tn_conv_desc* desc) {
    const int64_t inputs = whole->weights.shape.dims[3];
    const int64_t outputs = shape.dims[3] / desc->groups;
    shape.dims[3] = outputs;
    tosa_joiner sums = {3};
    for (int64_t group = 0; group < desc->groups; group++) {
        product part = *whole;
        part.x = tosa_narrow(g, part.x, 3, group * inputs, inputs);
        tosa_value* by_output[] = {&part.weights, &part.bias, &part.channel_zeros};
        for (size_t i = 0; i < TN_COUNT(by_output); i++) {
            if (!by_output[i]->dtype) continue;
            *by_output[i] = tosa_narrow(g, *by_output[i], 0, group * outputs, outputs);
        }
        tosa_join(g, &sums,
                  convolve(g, TOSA_CONV2D, &part, shape, padding, desc->strides, desc->dilations));
    }
    return tosa_joined(g, &sums);
}

tosa_value tosa_translate_convolution(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_conv_desc* desc = node->conv;
    const tosa_shape x = tosa_shape_of(node->inputs[0]);
    const tosa_shape y = tosa_shape_of(node->outputs[0]);
    const tosa_shape kernel = tosa_shape_of(node->inputs[1]);
    const tosa_shape by_channel =
        TOSA_SHAPE(kernel.dims[1], kernel.dims[2], x.dims[3], y.dims[3] / x.dims[3]);
    bool depthwise = node->op == TN_OP_DEPTHWISE_CONV2D;
    product p = operands_of(t, node, x, depthwise ? by_channel : kernel);
    if (!depthwise && desc->groups > 1 && kernel.dims[3] == 1) {
        depthwise = true;
        p.weights = tosa_transpose(g, p.weights, (const int32_t[]){1, 2, 0, 3});
        p.weights = tosa_reshape(g, p.weights, by_channel);
    }
    int64_t extents[2];
    for (int axis = 0; axis < 2; axis++) {
        extents[axis] = (kernel.dims[axis + 1] - 1) * desc->dilations[axis] + 1;
        if (kernel.dims[axis + 1] * desc->dilations[axis] > TOSA_MAX_WINDOW) {
            return tosa_refuse(g, "TOSA's dilated kernels are at most %d wide", TOSA_MAX_WINDOW);
        }
    }
    int64_t padding[4];
    p.x = tosa_fit_windows(g, p.x, node->outputs[0], extents, desc->strides, desc->pad_before,
                           padding);
    if (!depthwise) return finish(g, convolve_groups(g, &p, y, padding, desc), node);
    return finish(
        g, convolve(g, TOSA_DEPTHWISE_CONV2D, &p, y, padding, desc->strides, desc->dilations),
        node);
}

tosa_value tosa_translate_transposed_convolution(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tn_conv_desc* desc = node->conv;
    if (desc->groups != 1 || desc->dilations[0] != 1 || desc->dilations[1] != 1) {
        return tosa_refuse(g, "TOSA's transposed convolution has no groups or dilation");
    }
    const tosa_shape kernel = tosa_shape_of(node->inputs[1]);
    int64_t padding[4];
    for (int side = 0; side < 4; side++) {
        const int axis = side / 2;
        const int64_t taps = kernel.dims[axis + 1];
        padding[side] = -(int64_t)(side % 2 ? desc->pad_after : desc->pad_before)[axis];
        if (padding[side] <= -taps || padding[side] > TOSA_MAX_WINDOW || taps > TOSA_MAX_WINDOW ||
            desc->strides[axis] > TOSA_MAX_WINDOW) {
            return tosa_refuse(g, "its kernel, stride or padding is beyond TOSA's limits");
        }
    }
    const product p = operands_of(t, node, tosa_shape_of(node->inputs[0]), kernel);
    const tosa_shape y = tosa_shape_of(node->outputs[0]);
    return finish(g, convolve(g, TOSA_TRANSPOSE_CONV2D, &p, y, padding, desc->strides, NULL), node);
}

tosa_value tosa_translate_fully_connected(tosa_translation* t, const tn_node* node) {
    const int64_t outputs = node->inputs[1]->dims[0];
    const int64_t depth = node->inputs[1]->dims[1];
    const int64_t rows = tn_tensor_count(node->inputs[0]) / depth;
    const product p =
        operands_of(t, node, TOSA_SHAPE(1, rows, 1, depth), TOSA_SHAPE(outputs, 1, 1, depth));
    const int64_t padding[4] = {0};
    const int32_t ones[] = {1, 1};
    const tosa_shape y = TOSA_SHAPE(1, rows, 1, outputs);
    return finish(t->graph, convolve(t->graph, TOSA_CONV2D, &p, y, padding, ones, ones), node);
}

/// `x` as the [batch, rows, columns] that TOSA wants, with the leading axes of `batches`.
static tosa_value stack_of(tosa_graph* g, tosa_value x, tosa_shape batches, bool transposed) {
    const int64_t* matrix = x.shape.dims + x.shape.rank - 2;
    memcpy(batches.dims + batches.rank - 2, matrix, 2 * sizeof *matrix);
    const tosa_shape stack =
        TOSA_SHAPE(tosa_extent(batches, 0, batches.rank - 2), matrix[0], matrix[1]);
    if (tosa_count(x.shape) != tosa_count(batches)) x = tosa_broadcast(g, x, batches);
    x = tosa_reshape(g, x, stack);
    return transposed ? tosa_transpose(g, x, (const int32_t[]){0, 2, 1}) : x;
}

tosa_value tosa_translate_matmul(tosa_translation* t, const tn_node* node) {
    tosa_graph* g = t->graph;
    const tosa_shape y = tosa_shape_of(node->outputs[0]);
    const tosa_shape b_shape = tosa_shape_of(node->inputs[1]);
    product p = operands_of(t, node, tosa_shape_of(node->inputs[0]), b_shape);
    // One b for all batches is not repeated: they become more rows of a.
    const bool shared = tosa_extent(b_shape, 0, b_shape.rank - 2) == 1;
    p.x = stack_of(g, p.x, y, node->matmul->transpose_a);
    p.weights = stack_of(g, p.weights, shared ? b_shape : y, node->matmul->transpose_b);
    const int64_t batches = p.weights.shape.dims[0];
    const int64_t rows = tosa_extent(p.x.shape, 0, 2) / batches;
    p.x = tosa_reshape(g, p.x, TOSA_SHAPE(batches, rows, p.x.shape.dims[2]));
    const tosa_shape shape = TOSA_SHAPE(batches, rows, p.weights.shape.dims[2]);
    return finish(g, multiply(g, TOSA_MATMUL, 0, p, shape), node);
}
