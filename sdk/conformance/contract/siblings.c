/// The check that two nodes which differ in one thing, and share the rest, are told apart. A key
/// for packed weights, tables or compiled kernels that leaves that thing out fails it.
#include "company.h"

/// Each changes a variant, or returns false where it does not apply.
typedef bool mutation(draft* v, int32_t detail);

enum { FIRST_INPUT, SECOND_INPUT, OUTPUT };

static tn_tensor* operand(draft* v, int32_t which) {
    const tn_tensor* named = which == OUTPUT ? v->nodes[v->node_count - 1].outputs[0]
                                             : tn_node_input(&v->nodes[0], (uint32_t)which);
    return named && v->roles[named->id] != ROLE_RESULT ? &v->tensors[named->id] : NULL;
}

/// Ops that move elements need the same quantization in all operands.
static tn_tensor* requantized_operand(draft* v, int32_t which) {
    tn_tensor* tensor = operand(v, which);
    const tn_tensor* y = operand(v, OUTPUT);
    const tn_op op = v->nodes[0].op;
    const bool moves = op == TN_OP_CONCAT || op == TN_OP_STACK || op == TN_OP_SPLIT ||
                       op == TN_OP_SELECT || op == TN_OP_SCATTER_ND || op == TN_OP_PAD;
    const bool converts = y || op == TN_OP_DEQUANTIZE || op == TN_OP_COMPARE;
    return tensor && tensor->scale != 0 && converts && !moves ? tensor : NULL;
}

static bool change_scale(draft* v, int32_t which) {
    tn_tensor* tensor = requantized_operand(v, which);
    if (tensor) tensor->scale *= which == OUTPUT ? 2 : 0.5F;
    return tensor;
}

static bool change_zero_point(draft* v, int32_t which) {
    tn_tensor* tensor = requantized_operand(v, which);
    if (!tensor || tn_dtype_size(tensor->dtype) != 1) return false;
    tensor->zero_point += tensor->zero_point > 64 ? -9 : 9;
    return true;
}

static bool change_rounding(draft* v, int32_t unused) {
    (void)unused;
    tn_node* node = &v->nodes[0];
    node->rounding =
        node->rounding == TN_ROUNDING_FIXED ? TN_ROUNDING_FLOAT_EVEN : TN_ROUNDING_FIXED;
    return requantized_operand(v, OUTPUT);
}

static bool is_convolution(tn_op op) {
    return op == TN_OP_CONV2D || op == TN_OP_CONV3D || op == TN_OP_DEPTHWISE_CONV2D ||
           op == TN_OP_TRANSPOSE_CONV2D;
}

/// A lone convolution or matrix product, whose first operand is an input.
static bool is_product(const draft* v) {
    const tn_node* node = &v->nodes[0];
    return v->node_count == 1 &&
           (is_convolution(node->op) || node->op == TN_OP_FULLY_CONNECTED ||
            node->op == TN_OP_MATMUL) &&
           v->roles[node->inputs[0]->id] == ROLE_INPUT;
}

static bool change_clamp(draft* v, int32_t unused) {
    (void)unused;
    tn_node* node = &v->nodes[v->node_count - 1];
    const bool is_real = v->quantized || tn_dtype_is_float(v->dtype);
    if (!is_real || !(node->has_clamp || is_product(v))) return false;
    node->has_clamp = 1;
    node->clamp_min = -0.25F;
    node->clamp_max = 0.5F;
    return true;
}

/// Changes the first or the last of several constants.
static bool change_one_constant(draft* v, int32_t takes_last) {
    uint32_t ids[DRAFT_MAX_TENSORS];
    uint32_t count = 0;
    for (uint32_t id = 0; id < v->tensor_count; id++) {
        if (v->roles[id] == ROLE_CONSTANT) ids[count++] = id;
    }
    return count > 1 && variant_reorder(v, ids[takes_last ? count - 1 : 0], ALL_ELEMENTS);
}

/// Gives the first input another size along one axis, and repeats its elements to fill it.
static bool resize_input(draft* v, uint32_t axis, int64_t size) {
    tn_tensor* x = operand(v, FIRST_INPUT);
    const size_t old_bytes = tn_tensor_bytes(x);
    if (!old_bytes || x->channel_scales) return false;
    x->dims[axis] = size;
    const size_t bytes = tn_tensor_bytes(x);
    uint8_t* data = draft_allocate(v, bytes);
    for (size_t i = 0; i < bytes; i++) data[i] = ((const uint8_t*)x->data)[i % old_bytes];
    x->data = data;
    return true;
}

/// One row and many take different kernels, with different layouts of the weights.
static bool change_rows(draft* v, int32_t unused) {
    (void)unused;
    const tn_node* node = &v->nodes[0];
    const bool is_block_product = v->node_count == 1 && node->op == TN_OP_BLOCK_MATMUL;
    if (!is_product(v) && !is_block_product) return false;
    const tn_tensor* x = node->inputs[0];
    if (is_convolution(node->op)) return resize_input(v, x->rank - 2, x->dims[x->rank - 2] + 3);
    if (x->rank < 2) return false;
    const uint32_t axis = x->rank - 2 + (node->op == TN_OP_MATMUL && node->matmul->transpose_a);
    return resize_input(v, axis, x->dims[axis] > 1 ? 1 : 9);
}

static void* own_descriptor(draft* v, tn_node* node) {
    const uint32_t size = *(const uint32_t*)node->desc;
    void* copy = memcpy(draft_allocate(v, size), node->desc, size);
    node->desc = copy;
    return copy;
}

/// Uses a matrix of weights along its other axis, as tied layers do.
static bool transpose_weights(draft* v, int32_t unused) {
    (void)unused;
    tn_node* node = &v->nodes[0];
    if (!is_product(v) || is_convolution(node->op)) return false;
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* weights = node->inputs[1];
    const bool is_matmul = node->op == TN_OP_MATMUL;
    if (x->rank < 2 || weights->rank < 2 || weights->channel_scales) return false;
    tn_matmul_desc* desc = draft_allocate(v, sizeof *desc);
    *desc = (tn_matmul_desc){sizeof *desc, is_matmul && node->matmul->transpose_a,
                             is_matmul && !node->matmul->transpose_b};
    const int64_t terms = weights->dims[weights->rank - 2 + desc->transpose_b];
    const uint32_t axis = x->rank - 1 - desc->transpose_a;
    // The tolerance counts on sums of about unit size.
    if (terms > 4 * x->dims[axis]) return false;
    node->op = TN_OP_MATMUL;
    node->desc = desc;
    node->input_count = 2;
    return resize_input(v, axis, terms);
}

static bool transpose_convolution(draft* v, int32_t unused) {
    (void)unused;
    tn_node* node = &v->nodes[0];
    const bool is_real = v->quantized || tn_dtype_is_float(v->dtype);
    if (!is_product(v) || node->op != TN_OP_CONV2D || !is_real) return false;
    tn_conv_desc* desc = own_descriptor(v, node);
    *desc = (tn_conv_desc){sizeof *desc, desc->groups, {1, 1, 1}, {1, 1, 1}};
    node->op = TN_OP_TRANSPOSE_CONV2D;
    return resize_input(v, 1, 1);
}

/// Looks rows up in the weights, as an embedding that is tied to the last layer does.
static bool gather_weights(draft* v, int32_t unused) {
    (void)unused;
    tn_node* node = &v->nodes[0];
    if (!is_product(v) || node->inputs[1]->channel_scales || !tn_tensor_count(node->inputs[1]))
        return false;
    const tn_tensor** inputs = draft_allocate(v, 2 * sizeof *inputs);
    inputs[0] = node->inputs[1];
    inputs[1] = draft_feed(
        v, draft_integers(v, draft_plain(v, TN_I32), SHAPE(5), 0, inputs[0]->dims[0] - 1));
    tn_gather_desc* desc = draft_allocate(v, sizeof *desc);
    desc->struct_size = sizeof *desc;
    const tn_tensor* const* outputs = node->outputs;
    *node = tn_node_of(TN_OP_GATHER, desc, 2, inputs);
    node->outputs = outputs;
    v->roles[outputs[0]->id] = ROLE_RESULT;
    return true;
}

static bool repeat_operand(draft* v, int32_t unused) {
    (void)unused;
    tn_node* node = &v->nodes[0];
    const bool is_elementwise = node->op == TN_OP_BINARY || node->op == TN_OP_COMPARE;
    if (v->node_count > 1 || !is_elementwise || !tn_same_shape(node->inputs[0], node->inputs[1]))
        return false;
    if (node->op == TN_OP_BINARY && node->binary->kind > TN_BINARY_MUL) return false;
    const tn_tensor** inputs = draft_allocate(v, 2 * sizeof *inputs);
    inputs[0] = inputs[1] = node->inputs[0];
    node->inputs = inputs;
    node->multipliers = NULL;
    node->multiplier_count = 0;
    return true;
}

static const struct {
    mutation* apply;
    int32_t detail;
    const char* words;
} mutations[] = {
    {change_scale, FIRST_INPUT, "has an input of another scale"},
    {change_zero_point, FIRST_INPUT, "has an input with another zero point"},
    {change_scale, SECOND_INPUT, "has a second operand of another scale"},
    {change_zero_point, SECOND_INPUT, "has a second operand with another zero point"},
    {change_scale, OUTPUT, "has an output of another scale"},
    {change_zero_point, OUTPUT, "has an output with another zero point"},
    {change_rounding, 0, "has the other rounding"},
    {change_clamp, 0, "has another clamp"},
    {change_one_constant, false, "shares all its constants but the first"},
    {change_one_constant, true, "shares all its constants but the last, such as a bias"},
    {change_rows, 0, "has an input of another size"},
    {transpose_weights, 0, "uses the same weights transposed"},
    {transpose_convolution, 0, "uses the same weights in a transposed convolution"},
    {gather_weights, 0, "gathers rows of the same weights"},
    {repeat_operand, 0, "takes one tensor as both its operands"},
};

/// A field of a descriptor, with two values. It gets the first, or else the second.
typedef struct attribute {
    tn_op op;  ///< TN_OP_CONV2D stands for all convolutions, and so on: see `kin_of`.
    uint32_t offset;
    bool is_float;
    float values[2];
    const char* words;
} attribute;

#define FIELD(op, type, field, a, b)          \
    {                                         \
        op, offsetof(type, field),            \
            _Generic(((type*)0)->field, float \
                     : true, default          \
                     : false),                \
            {a, b}, "has another " #field     \
    }

static const attribute attributes[] = {
    FIELD(TN_OP_CONV2D, tn_conv_desc, strides[0], 1, 2),
    FIELD(TN_OP_CONV2D, tn_conv_desc, strides[1], 1, 2),
    FIELD(TN_OP_CONV2D, tn_conv_desc, dilations[1], 1, 2),
    FIELD(TN_OP_CONV2D, tn_conv_desc, pad_before[0], 2, 3),
    FIELD(TN_OP_POOL2D, tn_pool_desc, kind, TN_POOL_MAX, TN_POOL_AVERAGE),
    FIELD(TN_OP_POOL2D, tn_pool_desc, strides[1], 1, 2),
    FIELD(TN_OP_POOL2D, tn_pool_desc, count_padding, 0, 1),
    FIELD(TN_OP_SOFTMAX, tn_softmax_desc, beta, 1, 0.5F),
    FIELD(TN_OP_SOFTMAX, tn_softmax_desc, axis, 0, 1),
    FIELD(TN_OP_LAYER_NORM, tn_norm_desc, epsilon, 0.25F, 0.5F),
    FIELD(TN_OP_LOCAL_RESPONSE_NORM, tn_lrn_desc, beta, 0.5F, 0.75F),
    FIELD(TN_OP_ACTIVATION, tn_activation_desc, kind, TN_ACTIVATION_HARD_SWISH, TN_ACTIVATION_GELU),
    FIELD(TN_OP_ACTIVATION, tn_activation_desc, alpha, 0.25F, 0.5F),
    FIELD(TN_OP_UNARY, tn_unary_desc, kind, TN_UNARY_ABS, TN_UNARY_NEG),
    FIELD(TN_OP_BINARY, tn_binary_desc, kind, TN_BINARY_ADD, TN_BINARY_SUB),
    FIELD(TN_OP_COMPARE, tn_compare_desc, kind, TN_COMPARE_EQUAL, TN_COMPARE_NOT_EQUAL),
    FIELD(TN_OP_REDUCE, tn_reduce_desc, kind, TN_REDUCE_MAX, TN_REDUCE_MIN),
    FIELD(TN_OP_RESIZE, tn_resize_desc, coordinates, TN_COORDINATES_ASYMMETRIC,
          TN_COORDINATES_HALF_PIXEL),
    FIELD(TN_OP_PAD, tn_pad_desc, mode, TN_PAD_EDGE, TN_PAD_SYMMETRIC),
    FIELD(TN_OP_ARG_MIN_MAX, tn_arg_desc, largest, 0, 1),
    FIELD(TN_OP_TOP_K, tn_top_k_desc, largest, 0, 1),
    FIELD(TN_OP_CUMSUM, tn_cumsum_desc, reverse, 0, 1),
    FIELD(TN_OP_ATTENTION, tn_attention_desc, scale, 0.125F, 0.0625F),
};

/// The op that stands for those with the same descriptor.
static tn_op kin_of(tn_op op) {
    switch (op) {
        case TN_OP_POOL3D: return TN_OP_POOL2D;
        case TN_OP_LOG_SOFTMAX: return TN_OP_SOFTMAX;
        case TN_OP_BATCH_NORM:
        case TN_OP_INSTANCE_NORM:
        case TN_OP_RMS_NORM: return TN_OP_LAYER_NORM;
        default: return is_convolution(op) ? TN_OP_CONV2D : op;
    }
}

static bool change_attribute(draft* v, const attribute* field) {
    tn_node* node = &v->nodes[0];
    if (v->node_count > 1 || kin_of(node->op) != field->op || !node->desc) return false;
    void* place = (char*)own_descriptor(v, node) + field->offset;
    if (field->is_float) {
        *(float*)place = field->values[*(float*)place == field->values[0]];
    } else {
        *(int32_t*)place = (int32_t)field->values[*(int32_t*)place == (int32_t)field->values[0]];
    }
    return true;
}

void check_similar_nodes(rig* owner, const test_case* sample, case_result* result) {
    draft* d = sample_draft(owner, sample, result);
    sibling siblings[TN_COUNT(mutations) + TN_COUNT(attributes)];
    size_t count = 0;
    for (size_t i = 0; i < TN_COUNT(siblings) && d->node_count; i++) {
        draft* v = variant_of(d);
        const attribute* field = i < TN_COUNT(attributes) ? &attributes[i] : NULL;
        const size_t row = i - TN_COUNT(attributes);
        if (field ? change_attribute(v, field) : mutations[row].apply(v, mutations[row].detail)) {
            siblings[count++] = (sibling){v, field ? field->words : mutations[row].words};
        } else {
            draft_destroy(v);
        }
    }
    bool has_constants = false;
    for (uint32_t id = 0; id < d->tensor_count; id++)
        has_constants |= d->roles[id] == ROLE_CONSTANT;
    try_siblings(owner, d, siblings, count, has_constants ? STALE_WEIGHTS : SHARED_STATE, result);
    draft_destroy(d);
}
