/// The shapes and types that the op table infers, and the reasons for which it refuses a node.
#include <math.h>
#include <tenon/build_ops.h>

#include "fixture.h"

#define DIMS(...) .rank = TN_COUNT(((int64_t[]){__VA_ARGS__})), .dims = {__VA_ARGS__}
#define TENSOR(type, ...) (&(tn_tensor){sizeof(tn_tensor), (type), __VA_ARGS__})
#define FLOATS(...) TENSOR(TN_F32, DIMS(__VA_ARGS__))
#define INTS(...) TENSOR(TN_I32, DIMS(__VA_ARGS__))
#define CODES(step, ...) TENSOR(TN_I8, DIMS(__VA_ARGS__), .scale = (step))
#define BY_CHANNEL(axis, ...) \
    TENSOR(TN_I8, DIMS(__VA_ARGS__), .channel_axis = (axis), .channel_scales = channel_scales)
#define NODE(op, desc, ...)                                                 \
    tn_node_of((op), (desc), TN_COUNT(((const tn_tensor*[]){__VA_ARGS__})), \
               (const tn_tensor*[]){__VA_ARGS__})
#define CONV(...) TN_DESC(tn_conv_desc, __VA_ARGS__)
#define EQUATION(text) TN_DESC(tn_einsum_desc, text)

static const float channel_scales[] = {0.5F, 0.25F, 0.125F, 2};

/// A node, and what became of it.
typedef struct trial {
    fixture f;
    tn_node node;
    const tn_tensor* stated;
    tn_status status;
    tn_tensor y;  ///< Its pointers end with the trial.
    float first_scale;
} trial;

static void build(tn_builder* builder, const fixture* f) {
    trial* self = (trial*)f;
    const tn_tensor* inputs[TN_LSTM_INPUT_COUNT] = {0};
    for (uint32_t i = 0; i < self->node.input_count; i++) {
        if (!self->node.inputs[i]) continue;
        tn_tensor value = *self->node.inputs[i];
        value.data = builder->allocate(builder, tn_tensor_bytes(&value) + 1);
        inputs[i] = builder->constant(builder, &value, false);
    }
    tn_node node = self->node;
    node.inputs = inputs;
    const tn_tensor* stated[MOST_OPERANDS] = {self->stated};
    const tn_tensor* outputs[MOST_OPERANDS];
    node.outputs = stated;
    builder->node(builder, &node, outputs);
    self->status = builder->status;
    self->y = *outputs[0];
    self->first_scale = tn_scale_at(outputs[0], 0);
    builder->output(builder, 0, outputs[0]);
}

static trial start(tn_node node, const tn_tensor* stated) {
    trial self = {{.build = build, .inputs = {F32(1)}}, node, stated};
    self.f.options = (tn_compile_options){.backends = "ref", .flags = TN_COMPILE_NO_REWRITES};
    return self;
}

static trial try_node(tn_node node, const tn_tensor* stated) {
    trial self = start(node, stated);
    fixture_open(&self.f);
    fixture_close(&self.f);
    return self;
}

static trial gives(const char* expected, tn_node node, const tn_tensor* stated) {
    const trial result = try_node(node, stated);
    assert_ok(&result.f, result.status);
    tn_tensor_text text;
    assert_string_equal(tn_tensor_describe(&result.y, &text), expected);
    return result;
}

static void refuses(const char* reason, tn_node node, const tn_tensor* stated) {
    const trial result = try_node(node, stated);
    if (result.status != TN_INVALID) fail_msg("a node passed, though: %s", reason);
    assert_mentions(result.f.why.text, reason);
}

static void every_op_has_a_name_of_its_own(void** state) {
    (void)state;
    assert_string_equal(tn_op_name(TN_OP_CONV2D), "conv2d");
    for (tn_op op = -1; op <= TN_OP_CUSTOM + 1; op++) {
        const bool defined = (op >= TN_OP_UNARY && op <= TN_OP_DETECTION_POST_PROCESS) ||
                             (op >= TN_OP_CLAMP && op <= TN_OP_ROI_ALIGN) || op == TN_OP_CUSTOM;
        assert_int_equal(tn_op_name(op) != NULL, defined);
        for (tn_op other = 1; defined && other < op; other++) {
            if (tn_op_name(other)) assert_string_not_equal(tn_op_name(other), tn_op_name(op));
        }
    }
}

static void elementwise_ops_broadcast_operands_of_one_type(void** state) {
    (void)state;
    const tn_binary_desc* add = TN_DESC(tn_binary_desc, TN_BINARY_ADD);
    gives("2x4x3 f32", NODE(TN_OP_BINARY, add, FLOATS(2, 1, 3), FLOATS(4, 1)), NULL);
    gives("0x3 f32", NODE(TN_OP_BINARY, add, FLOATS(1, 3), FLOATS(0, 1)), NULL);
    refuses("broadcast", NODE(TN_OP_BINARY, add, FLOATS(2, 3), FLOATS(2)), NULL);
    refuses("b is i32; it must be f32", NODE(TN_OP_BINARY, add, FLOATS(2), INTS(2)), NULL);
    refuses("b is i8", NODE(TN_OP_BINARY, add, CODES(1, 2), TENSOR(TN_I8, DIMS(2))), NULL);
    refuses("the output is i32", NODE(TN_OP_BINARY, add, FLOATS(2), FLOATS(2)), INTS(1));
    refuses("input 1 is missing", NODE(TN_OP_BINARY, add, FLOATS(2), NULL), NULL);
    refuses("the number of inputs is 1", NODE(TN_OP_BINARY, add, FLOATS(2)), NULL);
    refuses("the kind is 0", NODE(TN_OP_UNARY, TN_DESC(tn_unary_desc, 0), FLOATS(2)), NULL);
    refuses("x is i32", NODE(TN_OP_UNARY, TN_DESC(tn_unary_desc, TN_UNARY_EXP), INTS(2)), NULL);
    refuses("must be stated", NODE(TN_OP_CAST, NULL, FLOATS(2)), NULL);
    refuses("the table", NODE(TN_OP_TABLE, NULL, TENSOR(TN_I16, DIMS(2)), FLOATS(256)), NULL);
}

static void convolutions_size_their_output_by_the_window(void** state) {
    (void)state;
    const tn_tensor* x = FLOATS(1, 10, 7, 4);
    const tn_tensor* weights = FLOATS(6, 3, 3, 2);
    const tn_conv_desc* desc = CONV(2, {2, 1}, {1, 2}, {1, 0}, {0, 1});
    gives("1x5x4x6 f32", NODE(TN_OP_CONV2D, desc, x, weights), NULL);
    gives("1x20x10x6 f32", NODE(TN_OP_TRANSPOSE_CONV2D, desc, x, weights), NULL);
    gives("1x5x4x8 f32", NODE(TN_OP_DEPTHWISE_CONV2D, desc, x, FLOATS(1, 3, 3, 8)), NULL);
    refuses("a stride is 0", NODE(TN_OP_CONV2D, CONV(2, {0, 1}, {1, 1}), x, weights), NULL);
    refuses("groups is 0", NODE(TN_OP_CONV2D, CONV(0, {1, 1}, {1, 1}), x, weights), NULL);
    refuses("x has 4 channels", NODE(TN_OP_CONV2D, CONV(1, {1, 1}, {1, 1}), x, weights), NULL);
    refuses("spans 9 positions", NODE(TN_OP_CONV2D, CONV(2, {1, 1}, {1, 4}), x, weights), NULL);
    refuses("the bias is 5 f32", NODE(TN_OP_CONV2D, desc, x, weights, FLOATS(5)), NULL);
    refuses("no multiple",
            NODE(TN_OP_DEPTHWISE_CONV2D, desc, FLOATS(1, 9, 9, 0), FLOATS(1, 1, 1, 0)), NULL);
    const tn_pool_desc* pool =
        TN_DESC(tn_pool_desc, TN_POOL_MAX, {3, 2}, {2, 2}, {1, 1}, .overhang = {1, 0});
    gives("1x5x3x4 f32", NODE(TN_OP_POOL2D, pool, x), NULL);
}

static void integer_products_check_their_weights_and_bias(void** state) {
    (void)state;
    const tn_op dense = TN_OP_FULLY_CONNECTED;
    const tn_tensor* x = CODES(0.5F, 5, 3);
    gives("5x4 i8", NODE(dense, NULL, x, BY_CHANNEL(0, 4, 3), INTS(4)), NULL);
    gives("5x4 i32", NODE(dense, NULL, x, CODES(1, 4, 3)), INTS(1));
    refuses("quantized along axis 1", NODE(dense, NULL, x, BY_CHANNEL(1, 4, 3)), NULL);
    refuses("the bias is f32", NODE(dense, NULL, x, CODES(1, 4, 3), FLOATS(4)), NULL);
    refuses("the bias is i64", NODE(dense, NULL, x, CODES(1, 4, 3), TENSOR(TN_I64, DIMS(4))), NULL);
    refuses("the weights are f32", NODE(dense, NULL, x, FLOATS(4, 3)), NULL);
    refuses("the output is f32", NODE(dense, NULL, x, CODES(1, 4, 3)), FLOATS(1));
}

static void matrix_ops_match_their_inner_sizes(void** state) {
    (void)state;
    const tn_matmul_desc* flipped = TN_DESC(tn_matmul_desc, 1, 1);
    gives("2x6x4x5 f32", NODE(TN_OP_MATMUL, flipped, FLOATS(2, 1, 3, 4), FLOATS(6, 5, 3)), NULL);
    refuses("a has 3 columns", NODE(TN_OP_MATMUL, flipped, FLOATS(3, 4), FLOATS(3, 4)), NULL);
    const tn_attention_desc* desc = TN_DESC(tn_attention_desc, 1);
    const tn_tensor* k = FLOATS(1, 2, 7, 8);
    const tn_tensor* v = FLOATS(1, 2, 7, 3);
    gives("1x4x5x3 f32", NODE(TN_OP_ATTENTION, desc, FLOATS(1, 4, 5, 8), k, v, FLOATS(7)), NULL);
    refuses("odd size 3", NODE(TN_OP_ROTARY, NULL, v, FLOATS(3), FLOATS(3)), NULL);
    refuses("sines", NODE(TN_OP_ROTARY, NULL, k, FLOATS(8), FLOATS(4)), NULL);
    refuses("3 heads", NODE(TN_OP_ATTENTION, desc, FLOATS(1, 3, 5, 8), k, v), NULL);
    refuses("the mask", NODE(TN_OP_ATTENTION, desc, FLOATS(1, 4, 5, 8), k, v, FLOATS(5)), NULL);
}

static void einsum_follows_numpy(void** state) {
    (void)state;
    const tn_op op = TN_OP_EINSUM;
    gives("4x2 f32", NODE(op, EQUATION("kj,ji"), FLOATS(2, 3), FLOATS(3, 4)), NULL);
    gives("3x2 f32", NODE(op, EQUATION("aB"), FLOATS(2, 3)), NULL);
    gives("scalar f32", NODE(op, EQUATION("ii"), FLOATS(3, 3)), NULL);
    gives("2x5x4 f32", NODE(op, EQUATION("...i,i...->i..."), FLOATS(5, 1, 2), FLOATS(2, 4)), NULL);
    refuses("unlike another", NODE(op, EQUATION("ii"), FLOATS(3, 1)), NULL);
    refuses("is in no operand", NODE(op, EQUATION("i->j"), FLOATS(3)), NULL);
    refuses("has rank 1", NODE(op, EQUATION("ij"), FLOATS(3)), NULL);
    refuses("no term for operand 1", NODE(op, EQUATION("i"), FLOATS(3), FLOATS(3)), NULL);
    refuses("after its last operand", NODE(op, EQUATION("i,i"), FLOATS(3)), NULL);
    tn_einsum_desc endless = {sizeof endless};
    memset(endless.equation, 'i', sizeof endless.equation);
    refuses("NUL", NODE(op, &endless, FLOATS(3)), NULL);
}

static void movement_carries_channel_scales_or_refuses(void** state) {
    (void)state;
    const tn_tensor* x = BY_CHANNEL(1, 2, 4, 3);
    const tn_transpose_desc* order = TN_DESC(tn_transpose_desc, {1, 2, 0});
    assert_int_equal(gives("4x3x2 i8", NODE(TN_OP_TRANSPOSE, order, x), NULL).y.channel_axis, 0);
    assert_int_equal(gives("3x2x4 i8", NODE(TN_OP_PERMUTE, order, x), NULL).y.channel_axis, 2);
    const tn_shape_desc* wider = TN_DESC(tn_shape_desc, 4, {1, 2, 4, 3});
    assert_int_equal(gives("1x2x4x3 i8", NODE(TN_OP_RESHAPE, wider, x), NULL).y.channel_axis, 2);
    const tn_slice_desc* tail = TN_DESC(tn_slice_desc, {0, 2, 0}, {1, 1, 1}, {2, 2, 3});
    assert_true(gives("2x2x3 i8", NODE(TN_OP_SLICE, tail, x), NULL).first_scale == 0.125F);
    const tn_gather_desc* rows = TN_DESC(tn_gather_desc, 0);
    assert_int_equal(
        gives("5x1x4x3 i8", NODE(TN_OP_GATHER, rows, x, INTS(5, 1)), NULL).y.channel_axis, 2);

    const char* reason = "scales along axis 1";
    refuses(reason, NODE(TN_OP_RESHAPE, TN_DESC(tn_shape_desc, 3, {3, 4, 2}), x), NULL);
    refuses(reason, NODE(TN_OP_REVERSE, TN_DESC(tn_reverse_desc, 2), x), NULL);
    refuses(reason, NODE(TN_OP_GATHER, TN_DESC(tn_gather_desc, 1), x, INTS(4)), NULL);
    refuses(reason, NODE(TN_OP_CONCAT, TN_DESC(tn_axis_desc, 1), x, x), NULL);
    refuses("input 1 is i8 with scale 2",
            NODE(TN_OP_CONCAT, TN_DESC(tn_axis_desc, 0), CODES(1, 2), CODES(2, 2)), NULL);
}

static void movement_stays_inside_its_operands(void** state) {
    (void)state;
    const tn_tensor* x = FLOATS(5);
    gives("3 f32", NODE(TN_OP_SLICE, TN_DESC(tn_slice_desc, {4}, {-2}, {3}), x), NULL);
    refuses("leave axis 0", NODE(TN_OP_SLICE, TN_DESC(tn_slice_desc, {3}, {-2}, {3}), x), NULL);
    refuses("step on axis 0", NODE(TN_OP_SLICE, TN_DESC(tn_slice_desc, {0}, {0}, {1}), x), NULL);
    refuses("twice", NODE(TN_OP_TRANSPOSE, TN_DESC(tn_transpose_desc, {1, 1}), FLOATS(2, 2)), NULL);
    refuses("x has 5 elements", NODE(TN_OP_RESHAPE, TN_DESC(tn_shape_desc, 1, {6}), x), NULL);
    refuses("relabelled", NODE(TN_OP_RESHAPE, TN_DESC(tn_shape_desc, 1, {5}), x), CODES(1, 1));
    refuses("is empty", NODE(TN_OP_PAD, TN_DESC(tn_pad_desc, TN_PAD_EDGE, {1}), FLOATS(0)), NULL);
    refuses("the parts have 4", NODE(TN_OP_SPLIT, TN_DESC(tn_axis_desc, 0), x), FLOATS(4));
    refuses("no axis 1", NODE(TN_OP_REDUCE, TN_DESC(tn_reduce_desc, TN_REDUCE_SUM, 2), x), NULL);
    refuses("no extreme", NODE(TN_OP_ARG_MIN_MAX, TN_DESC(tn_arg_desc, 0), FLOATS(0)), NULL);
    const tn_gather_desc* batched = TN_DESC(tn_gather_desc, 0, 1);
    gives("2x7x4 f32", NODE(TN_OP_GATHER_ND, batched, FLOATS(2, 3, 4), INTS(2, 7, 1)), NULL);
    refuses("index tuple is 3", NODE(TN_OP_GATHER_ND, batched, FLOATS(2, 3, 4), INTS(2, 3)), NULL);
    refuses("batch axis 0", NODE(TN_OP_GATHER_ND, batched, FLOATS(2, 3, 4), INTS(3, 1)), NULL);
}

static void sizes_that_overflow_are_refused(void** state) {
    (void)state;
    const tn_tensor* x = FLOATS(4);
    const int64_t wraps = INT64_C(1) << 62;  // Times 4 it is 0 in 64 bits.
    refuses("too large", NODE(TN_OP_TILE, TN_DESC(tn_shape_desc, 1, {wraps}), x), NULL);
    refuses("too large", NODE(TN_OP_RESHAPE, TN_DESC(tn_shape_desc, 2, {wraps + 1, 4}), x), NULL);
    refuses("too large", NODE(TN_OP_PAD, TN_DESC(tn_pad_desc, 0, {INT64_MAX}, {INT64_MAX}), x),
            NULL);
    refuses("leave axis 0", NODE(TN_OP_SLICE, TN_DESC(tn_slice_desc, {0}, {wraps}, {5}), x), NULL);
    refuses("the rank is 9", NODE(TN_OP_BROADCAST_TO, TN_DESC(tn_shape_desc, 9), x), NULL);
}

static void an_lstm_has_all_of_a_gate_or_none(void** state) {
    (void)state;
    const tn_tensor* inputs[TN_LSTM_INPUT_COUNT] = {FLOATS(2, 7, 3), FLOATS(2, 4), FLOATS(2, 4)};
    const tn_tensor* from_x = FLOATS(4, 3);
    const tn_tensor* square = FLOATS(4, 4);
    for (int gate = 1; gate < 4; gate++) {
        inputs[TN_LSTM_INPUT_WEIGHTS + gate] = from_x;
        inputs[TN_LSTM_RECURRENT_WEIGHTS + gate] = square;
    }
    tn_node node = tn_node_of(TN_OP_LSTM, TN_DESC(tn_lstm_desc, 0), TN_COUNT(inputs), inputs);
    node.output_count = 3;
    gives("2x7x4 f32", node, NULL);
    inputs[TN_LSTM_LAYER_NORMS + 1] = FLOATS(4);
    refuses("every gate has layer norm", node, NULL);
    inputs[TN_LSTM_RECURRENT_WEIGHTS] = square;
    refuses("there is no input gate", node, NULL);
    inputs[TN_LSTM_RECURRENT_WEIGHTS] = NULL;
    inputs[TN_LSTM_INPUT_WEIGHTS] = from_x;
    refuses("input 7 (recurrent weights) is missing", node, NULL);
    node.lstm = TN_DESC(tn_lstm_desc, .time_major = 1);
    refuses("it must be 7x4 f32", node, NULL);
}

static void clamps_and_multipliers_must_make_sense(void** state) {
    (void)state;
    tn_node node = NODE(TN_OP_RESCALE, NULL, CODES(1, 2, 3));
    node.multipliers = (double[]){1, 2, NAN};
    node.multiplier_count = 2;
    refuses("2 multipliers for 3 channels", node, NULL);
    node.multiplier_count = 3;
    refuses("multiplier 2", node, NULL);
    node.multiplier_count = 0;
    node.has_clamp = 1;
    node.clamp_min = 1;
    refuses("holds no value", node, NULL);
    node.op = TN_OP_DEQUANTIZE;
    refuses("takes no clamp", node, NULL);
    node.rounding = 2;
    refuses("rounding mode", node, NULL);
}

static void default_multipliers_follow_the_rounding(void** state) {
    (void)state;
    const tn_node node = NODE(TN_OP_FULLY_CONNECTED, NULL, CODES(1, 1, 3), BY_CHANNEL(0, 2, 3));
    const double expected[][2] = {{1.0 / 6, 1.0 / 12}, {1.0F / 6, 1.0F / 12}};
    for (tn_rounding rounding = 0; rounding < 2; rounding++) {
        trial self = start(node, CODES(3, 1));
        self.node.rounding = rounding;
        const tn_node* planned = fixture_plan(&self.f)->nodes[0]->node;
        assert_int_equal(planned->multiplier_count, 2);
        assert_memory_equal(planned->multipliers, expected[rounding], sizeof expected[rounding]);
        fixture_close(&self.f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_has_a_name_of_its_own),
        cmocka_unit_test(elementwise_ops_broadcast_operands_of_one_type),
        cmocka_unit_test(convolutions_size_their_output_by_the_window),
        cmocka_unit_test(integer_products_check_their_weights_and_bias),
        cmocka_unit_test(matrix_ops_match_their_inner_sizes),
        cmocka_unit_test(einsum_follows_numpy),
        cmocka_unit_test(movement_carries_channel_scales_or_refuses),
        cmocka_unit_test(movement_stays_inside_its_operands),
        cmocka_unit_test(sizes_that_overflow_are_refused),
        cmocka_unit_test(an_lstm_has_all_of_a_gate_or_none),
        cmocka_unit_test(clamps_and_multipliers_must_make_sense),
        cmocka_unit_test(default_multipliers_follow_the_rounding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
