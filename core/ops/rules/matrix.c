#include <math.h>

#include "ops/einsum_equation.h"
#include "ops/rules/rules.h"

tn_status tn_infer_matmul(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    tn_tensor a = *node->inputs[0];
    tn_tensor b = *node->inputs[1];
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_rank("a", &a, 2, TN_MAX_RANK, why));
    TN_TRY(tn_check_rank("b", &b, 2, TN_MAX_RANK, why));
    a.rank -= 2;
    b.rank -= 2;
    const bool transpose_a = node->matmul->transpose_a;
    const bool transpose_b = node->matmul->transpose_b;
    const int64_t a_depth = a.dims[a.rank + !transpose_a];
    const int64_t b_depth = b.dims[b.rank + transpose_b];
    TN_REQUIRE(a_depth == b_depth, "a has %lld columns, but b has %lld rows", (long long)a_depth,
               (long long)b_depth);
    TN_TRY(tn_broadcast_shapes(y, 2, (const tn_tensor*[]){&a, &b}, why));
    y->dims[y->rank++] = a.dims[a.rank + transpose_a];
    y->dims[y->rank++] = b.dims[b.rank + !transpose_b];
    return tn_product_type(node, b.rank + !transpose_b, y, why);
}

tn_status tn_infer_fully_connected(const tn_node* node, tn_tensor* const* outputs,
                                   tn_message* why) {
    const tn_tensor* x = node->inputs[0];
    const tn_tensor* weights = node->inputs[1];
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_rank("x", x, 1, TN_MAX_RANK, why));
    TN_TRY(tn_check_rank("the weight tensor", weights, 2, 2, why));
    const int64_t dims[] = {weights->dims[0], tn_tensor_channels(x)};
    TN_TRY(tn_check_shape("the weight tensor", weights, 2, dims, why));
    TN_TRY(tn_check_vector("the bias", tn_node_input(node, 2), dims[0], why));
    tn_copy_shape(y, x);
    y->dims[y->rank - 1] = dims[0];
    return tn_product_type(node, 0, y, why);
}

static tn_status check_bytes(const char* name, const tn_tensor* x, tn_message* why) {
    TN_REQUIRE(x->dtype == TN_U8 || x->dtype == TN_I8, "%s is %s; it must be u8 or i8", name,
               tn_dtype_name(x->dtype));
    return TN_OK;
}

/// `x` is plain bytes, and `zero_point` one of them.
static tn_status check_codes(const char* name, const tn_tensor* x, const tn_tensor* zero_point,
                             tn_message* why) {
    TN_TRY(check_bytes(name, x, why));
    TN_TRY(tn_check_class(name, x, TN_CLASS_NARROW, why));
    TN_TRY(tn_check_same_type("the zero point", zero_point, x, why));
    return tn_check_rank("the zero point", zero_point, 0, 0, why);
}

tn_status tn_infer_matmul_integer(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* a = node->inputs[0];
    const tn_tensor* b = node->inputs[1];
    TN_TRY(check_codes("a", a, node->inputs[2], why));
    TN_TRY(check_bytes("b", b, why));
    TN_TRY(tn_check_rank("a", a, 2, TN_MAX_RANK, why));
    TN_TRY(tn_check_rank("b", b, 2, 2, why));
    TN_TRY(tn_check_shape("b", b, 2, (int64_t[]){tn_tensor_channels(a), b->dims[1]}, why));
    TN_REQUIRE(!b->channel_scales || b->channel_axis == 1, "b is quantized per row");
    tn_copy_shape(outputs[0], a);
    outputs[0]->dims[a->rank - 1] = b->dims[1];
    return tn_fixed_type(outputs[0], TN_I32, TN_I32, why);
}

tn_status tn_infer_einsum(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    const tn_tensor* first = node->inputs[0];
    tn_tensor* y = outputs[0];
    TN_TRY(tn_check_class("operand 0", first, TN_CLASS_FLOAT | TN_CLASS_INTEGER, why));
    for (uint32_t i = 1; i < node->input_count; i++) {
        TN_TRY(tn_check_same_type("a later operand", node->inputs[i], first, why));
    }
    tn_einsum_equation equation;
    TN_TRY(tn_einsum_parse(node, &equation, why));
    y->rank = equation.result.rank;
    for (uint32_t axis = 0; axis < y->rank; axis++) {
        y->dims[axis] = equation.sizes[equation.result.labels[axis]];
    }
    return tn_keep_type(y, first, why);
}

tn_status tn_infer_attention(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    static const char* const names[] = {"q", "k", "v"};
    const tn_tensor* q = node->inputs[0];
    const tn_tensor* k = node->inputs[1];
    const tn_tensor* v = node->inputs[2];
    TN_TRY(tn_check_class("q", q, TN_CLASS_FLOAT, why));
    for (uint32_t i = 0; i < TN_COUNT(names); i++) {
        TN_TRY(tn_check_rank(names[i], node->inputs[i], 4, 4, why));
        TN_TRY(tn_check_dtype(names[i], node->inputs[i], q->dtype, why));
    }
    const int64_t groups = k->dims[1];
    const int64_t keys = k->dims[2];
    TN_TRY(tn_check_shape("k", k, 4, (int64_t[]){q->dims[0], groups, keys, q->dims[3]}, why));
    TN_TRY(tn_check_shape("v", v, 4, (int64_t[]){q->dims[0], groups, keys, v->dims[3]}, why));
    TN_REQUIRE(groups > 0 && q->dims[1] % groups == 0, "q's %lld heads are no multiple of k's %lld",
               (long long)q->dims[1], (long long)groups);
    TN_REQUIRE(isfinite(node->attention->scale) && isfinite(node->attention->softcap),
               "the scale and softcap must be finite");
    TN_TRY(tn_check_range("nan_rows", node->attention->nan_rows, 0, TN_NAN_ROWS_ZERO_WEIGHTS, why));

    tn_tensor* y = outputs[0];
    tn_copy_shape(y, q);
    y->dims[3] = keys;
    TN_TRY(tn_check_parameter("the mask", tn_node_input(node, 3), q, why));
    TN_TRY(tn_check_broadcasts_to("the mask", tn_node_input(node, 3), y, why));
    const tn_tensor* condition = tn_node_input(node, 4);
    if (condition) TN_TRY(tn_check_dtype("the condition", condition, TN_BOOL, why));
    TN_TRY(tn_check_broadcasts_to("the condition", condition, y, why));
    TN_TRY(tn_check_per_batch("the tensor of lengths", tn_node_input(node, 5), q->dims[0], why));
    TN_TRY(tn_check_at_least("the window", node->attention->window, 0, why));
    TN_REQUIRE(!node->attention->window || node->attention->causal, "a window needs causal");
    y->dims[3] = v->dims[3];
    return tn_keep_type(y, q, why);
}

tn_status tn_infer_rotary(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    static const char* const names[] = {"the table of cosines", "the table of sines"};
    const tn_tensor* x = node->inputs[0];
    TN_TRY(tn_check_class("x", x, TN_CLASS_FLOAT, why));
    TN_TRY(tn_check_rank("x", x, 1, TN_MAX_RANK, why));
    TN_REQUIRE(tn_tensor_channels(x) % 2 == 0, "x's last axis has the odd size %lld",
               (long long)tn_tensor_channels(x));
    for (uint32_t i = 0; i < TN_COUNT(names); i++) {
        TN_TRY(tn_check_dtype(names[i], node->inputs[i + 1], x->dtype, why));
        TN_TRY(tn_check_broadcasts_to(names[i], node->inputs[i + 1], x, why));
    }
    tn_copy_shape(outputs[0], x);
    return tn_keep_type(outputs[0], x, why);
}
