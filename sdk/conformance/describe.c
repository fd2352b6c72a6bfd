// A draft in words, for the report of a failure.
#include "draft.h"
#include "result.h"

/// Prints word `index` of a list in which spaces part them.
static void print_word(FILE* text, const char* words, int32_t index) {
    for (; index > 0 && strchr(words, ' '); index--) words = strchr(words, ' ') + 1;
    fprintf(text, " %.*s", (int)strcspn(words, " "), words);
}

static void print_axes(FILE* text, const char* name, const int32_t* values, uint32_t count) {
    fputs(name, text);
    for (uint32_t i = 0; i < count; i++) fprintf(text, "%c%d", i ? ',' : ' ', values[i]);
}

static void describe_pool(FILE* text, const tn_pool_desc* desc, uint32_t axes) {
    print_word(text, "max average l2", desc->kind - 1);
    print_axes(text, "; window", desc->window, axes);
    print_axes(text, "; strides", desc->strides, axes);
    print_axes(text, "; dilations", desc->dilations, axes);
    print_axes(text, "; padding before", desc->pad_before, axes);
    print_axes(text, "; after", desc->pad_after, axes);
    print_axes(text, "; overhang", desc->overhang, axes);
    if (desc->kind != TN_POOL_MAX) fprintf(text, "; count_padding %d", desc->count_padding);
}

static void describe_convolution(FILE* text, const tn_conv_desc* desc, uint32_t axes) {
    print_axes(text, " strides", desc->strides, axes);
    print_axes(text, "; dilations", desc->dilations, axes);
    print_axes(text, "; padding before", desc->pad_before, axes);
    print_axes(text, "; after", desc->pad_after, axes);
    if (desc->groups > 1) fprintf(text, "; %d groups", desc->groups);
}

static void describe_pad(FILE* text, const tn_pad_desc* desc, uint32_t rank) {
    print_word(text, "constant reflect symmetric edge", desc->mode);
    for (uint32_t i = 0; i < rank; i++) {
        fprintf(text, "%s%lld+%lld", i ? "," : " by ", (long long)desc->before[i],
                (long long)desc->after[i]);
    }
}

static void describe_attributes(FILE* text, const tn_node* node) {
    static const char unary[] =
        "abs neg sign ceil floor round exp log sqrt rsqrt reciprocal sigmoid tanh erf sin cos tan "
        "asin acos atan sinh cosh asinh acosh atanh expm1 log1p not fixed_sigmoid fixed_tanh";
    static const char binary[] =
        "add sub mul div floor_div mod floor_mod max min pow "
        "squared_difference atan2 and or xor shift_left shift_right";
    static const char activation[] =
        "linear leaky_relu elu softplus square hard_sigmoid hard_swish gelu gelu_tanh swish";
    static const char compare[] = "equal not_equal less less_equal greater greater_equal";
    switch (node->op) {
        case TN_OP_UNARY: print_word(text, unary, node->unary->kind - 1); break;
        case TN_OP_BINARY: print_word(text, binary, node->binary->kind - 1); break;
        case TN_OP_ACTIVATION: print_word(text, activation, node->activation->kind - 1); break;
        case TN_OP_COMPARE: print_word(text, compare, node->compare->kind - 1); break;
        case TN_OP_POOL2D: describe_pool(text, node->pool, 2); break;
        case TN_OP_POOL3D: describe_pool(text, node->pool, 3); break;
        case TN_OP_CONV2D:
        case TN_OP_DEPTHWISE_CONV2D:
        case TN_OP_TRANSPOSE_CONV2D: describe_convolution(text, node->conv, 2); break;
        case TN_OP_CONV3D: describe_convolution(text, node->conv, 3); break;
        case TN_OP_PAD: describe_pad(text, node->pad, node->inputs[0]->rank); break;
        case TN_OP_TRANSPOSE:
        case TN_OP_PERMUTE:
            print_axes(text, " axes", node->transpose->axes, node->inputs[0]->rank);
            break;
        case TN_OP_MATMUL:
            fprintf(text, " transposed %d,%d", node->matmul->transpose_a,
                    node->matmul->transpose_b);
            break;
        case TN_OP_REDUCE:
            print_word(text, "sum mean max min product", node->reduce->kind - 1);
            fprintf(text, "; axes 0x%x; keep_dims %d", node->reduce->axes, node->reduce->keep_dims);
            break;
        case TN_OP_RESIZE:
            print_word(text, "nearest bilinear", node->resize->kind - 1);
            print_word(text, "asymmetric align_corners half_pixel", node->resize->coordinates);
            print_axes(text, " to", node->resize->size, 2);
            break;
        case TN_OP_TOP_K:
            fprintf(text, " k %d; largest %d", node->top_k->k, node->top_k->largest);
            break;
        case TN_OP_ARG_MIN_MAX:
            fprintf(text, " largest %d; last %d", node->arg->largest, node->arg->last);
            break;
        default: break;
    }
}

static void describe_quantization(FILE* text, const tn_tensor* x) {
    if (x->channel_scales) {
        fprintf(text, " [scales along axis %d]", x->channel_axis);
    } else if (tn_is_quantized(x)) {
        fprintf(text, " [scale %.4g, zero point %d]", x->scale, x->zero_point);
    }
}

static void describe_node(const draft* d, const tn_node* node, FILE* text) {
    fprintf(text, "%s(", tn_op_name(node->op));
    const char* separator = "";
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tn_tensor* input = node->inputs[i];
        if (!input) continue;
        tn_tensor_text words;
        const tensor_role role = d->roles[input->id];
        fprintf(text, "%s%s%s", separator, role == ROLE_CONSTANT ? "constant " : "",
                role <= ROLE_INPUT ? tn_tensor_describe(input, &words) : "result");
        if (role <= ROLE_INPUT) describe_quantization(text, input);
        separator = ", ";
    }
    fputc(')', text);
    describe_attributes(text, node);
    if (node->has_clamp) fprintf(text, " clamped to [%g, %g]", node->clamp_min, node->clamp_max);
    const tn_tensor* y = node->outputs[0];
    if (d->roles[y->id] != ROLE_STATED_RESULT || !tn_is_quantized(y)) return;
    fputs(" into", text);
    describe_quantization(text, y);
}

void draft_describe(const draft* d, char* out_text, size_t size) {
    memset(out_text, 0, size);
    FILE* text = fmemopen(out_text, size - 1, "w");
    if (!text) give_up("out of memory");
    for (uint32_t i = 0; i < d->node_count; i++) {
        fputs(i ? ", " : "", text);
        describe_node(d, &d->nodes[i], text);
    }
    if (d->quantized) {
        fputs(d->rounding == TN_ROUNDING_FIXED ? "; fixed-point rounding" : "; ties to even", text);
    }
    if (*d->note) fprintf(text, "; %s", d->note);
    fclose(text);
}
