#include "ops/lowerings/lowerings.h"
#include "ops/steps/steps.h"

static const tn_tensor* swap_last_axes(tn_builder* builder, const tn_tensor* x, uint32_t rank) {
    int32_t axes[TN_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    axes[rank - 2]++;
    axes[rank - 1]--;
    return tn_transpose(builder, x, rank, axes);
}

bool tn_lower_matmul(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* y = node->outputs[0];
    const tn_tensor* inputs[] = {node->inputs[0], node->inputs[1]};
    tn_matmul_desc desc = *node->matmul;
    tn_node simpler = *node;
    simpler.inputs = inputs;
    simpler.matmul = &desc;
    if (desc.transpose_a) {
        inputs[0] = swap_last_axes(builder, inputs[0], inputs[0]->rank);
        desc.transpose_a = 0;
    } else if (tn_is_quantized(y)) {
        return tn_lower_through_accumulator(builder, node, out_outputs);
    } else if (inputs[0]->dtype != y->dtype) {
        for (int i = 0; i < 2; i++) inputs[i] = tn_to_centred(builder, inputs[i], y->dtype);
    } else if (desc.transpose_b) {
        inputs[1] = swap_last_axes(builder, inputs[1], inputs[1]->rank);
        desc.transpose_b = 0;
    } else {
        return false;
    }
    out_outputs[0] = tn_build_node(builder, &simpler, y);
    return true;
}

bool tn_lower_fully_connected(tn_builder* builder, const tn_node* node,
                              const tn_tensor** out_outputs) {
    const tn_tensor* weights = node->inputs[1];
    const tn_tensor* bias = tn_node_input(node, 2);
    const tn_tensor* y = node->outputs[0];
    const int64_t rows = tn_dims_product(y, 0, y->rank - 1);
    const int64_t depth = weights->dims[1];
    const tn_tensor* inputs[] = {node->inputs[0], weights, bias};
    tn_node product = *node;
    product.inputs = inputs;
    const tn_conv_desc pointwise = {sizeof pointwise, 1, {1, 1}, {1, 1}};
    const tn_matmul_desc transposed = {sizeof transposed, 0, 1};
    if (tn_is_quantized(y)) {
        // A convolution takes the bias before it rescales, which a matrix product cannot.
        product.op = TN_OP_CONV2D;
        product.conv = &pointwise;
        inputs[0] = TN_RESHAPE(builder, inputs[0], 1, 1, rows, depth);
        inputs[1] = TN_RESHAPE(builder, weights, weights->dims[0], 1, 1, depth);
        bias = NULL;
    } else {
        product.op = TN_OP_MATMUL;
        product.matmul = &transposed;
        product.input_count = 2;
        inputs[0] = TN_RESHAPE(builder, inputs[0], rows, depth);
    }
    const tn_tensor* sums = tn_build_node(builder, &product, y);
    sums = tn_add(builder, sums, tn_to_raw(builder, bias, y->dtype));
    out_outputs[0] = tn_reshape_as(builder, sums, y);
    return true;
}

bool tn_lower_rotary(tn_builder* builder, const tn_node* node, const tn_tensor** out_outputs) {
    const tn_tensor* x = node->inputs[0];
    const uint32_t last = x->rank - 1;
    const int64_t half = x->dims[last] / 2;
    const tn_tensor* parts[2];
    parts[0] = tn_unary(builder, TN_UNARY_NEG, tn_narrow(builder, x, last, half, half));
    parts[1] = tn_narrow(builder, x, last, 0, half);
    const tn_tensor* turned = tn_build_concat(builder, 2, parts, (int32_t)last);
    const tn_tensor* along = tn_mul(builder, x, node->inputs[1]);
    out_outputs[0] = tn_add(builder, along, tn_mul(builder, turned, node->inputs[2]));
    return true;
}

static const tn_tensor* integer_product(tn_builder* builder, const tn_tensor* a,
                                        const tn_tensor* b) {
    const tn_tensor accumulator = tn_tensor_of(TN_I32, 0, NULL);
    const tn_tensor* inputs[] = {a, b};
    const tn_matmul_desc desc = {sizeof desc};
    const tn_node node = tn_node_of(TN_OP_MATMUL, &desc, TN_COUNT(inputs), inputs);
    return tn_build_node(builder, &node, &accumulator);
}

/// (a - z) b = a b - z (the sums of b's columns), which are constants if b is.
bool tn_lower_matmul_integer(tn_builder* builder, const tn_node* node,
                             const tn_tensor** out_outputs) {
    const tn_tensor* a = node->inputs[0];
    const tn_tensor* b = node->inputs[1];
    const tn_tensor* ones = tn_build_broadcast(builder, tn_integer(builder, a->dtype, 1), 2,
                                               (int64_t[]){1, b->dims[0]});
    const tn_tensor* sums = integer_product(builder, ones, b);
    const tn_tensor* excess = tn_mul(builder, tn_cast(builder, node->inputs[2], TN_I32), sums);
    out_outputs[0] = tn_sub(builder, integer_product(builder, a, b), excess);
    return true;
}
