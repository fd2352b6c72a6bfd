/// A version's entry lists what it has, and never changes. So whatever is added later is kept from
/// older plugins without being named here.
#include "ops/versions.h"

#include "base/sized.h"

enum { ANY = INT32_MAX };

/// An enum in a descriptor, and its last value. Offset 0, which is the size's, stands for none.
typedef struct choice {
    uint16_t offset;
    int16_t last;
} choice;

typedef struct op_extent {
    uint32_t inputs;
    uint32_t outputs;  ///< 0 for an op that the version lacks.
    uint32_t desc_size;
    choice choices[2];
} op_extent;

#define END TN_END_OF

static const op_extent ops_1_0[] = {
    [TN_OP_UNARY] = {1,
                     1,
                     END(tn_unary_desc, kind),
                     {{offsetof(tn_unary_desc, kind), TN_UNARY_FIXED_TANH}}},
    [TN_OP_BINARY] = {2,
                      1,
                      END(tn_binary_desc, kind),
                      {{offsetof(tn_binary_desc, kind), TN_BINARY_SHIFT_RIGHT}}},
    [TN_OP_COMPARE] = {2,
                       1,
                       END(tn_compare_desc, kind),
                       {{offsetof(tn_compare_desc, kind), TN_COMPARE_GREATER_EQUAL}}},
    [TN_OP_SELECT] = {3, 1},
    [TN_OP_CAST] = {1, 1},
    [TN_OP_QUANTIZE] = {1, 1},
    [TN_OP_DEQUANTIZE] = {1, 1},
    [TN_OP_RESCALE] = {1, 1},
    [TN_OP_TABLE] = {2, 1},
    [TN_OP_MATMUL] = {2, 1, END(tn_matmul_desc, transpose_b)},
    [TN_OP_CONV2D] = {3, 1, END(tn_conv_desc, pad_after)},
    [TN_OP_POOL2D] = {1,
                      1,
                      END(tn_pool_desc, count_padding),
                      {{offsetof(tn_pool_desc, kind), TN_POOL_L2}}},
    [TN_OP_RESIZE] = {1,
                      1,
                      END(tn_resize_desc, size),
                      {{offsetof(tn_resize_desc, kind), TN_RESIZE_BILINEAR},
                       {offsetof(tn_resize_desc, coordinates), TN_COORDINATES_HALF_PIXEL}}},
    [TN_OP_REDUCE] = {1,
                      1,
                      END(tn_reduce_desc, keep_dims),
                      {{offsetof(tn_reduce_desc, kind), TN_REDUCE_PRODUCT}}},
    [TN_OP_ARG_MIN_MAX] = {1, 1, END(tn_arg_desc, last)},
    [TN_OP_CUMSUM] = {1, 1, END(tn_cumsum_desc, reverse)},
    [TN_OP_TOP_K] = {1, 2, END(tn_top_k_desc, largest)},
    [TN_OP_RESHAPE] = {1, 1, END(tn_shape_desc, dims)},
    [TN_OP_TRANSPOSE] = {1, 1, END(tn_transpose_desc, axes)},
    [TN_OP_SLICE] = {1, 1, END(tn_slice_desc, size)},
    [TN_OP_CONCAT] = {ANY, 1, END(tn_axis_desc, axis)},
    [TN_OP_PAD] = {2, 1, END(tn_pad_desc, after), {{offsetof(tn_pad_desc, mode), TN_PAD_EDGE}}},
    [TN_OP_BROADCAST_TO] = {1, 1, END(tn_shape_desc, dims)},
    [TN_OP_GATHER] = {2, 1, END(tn_gather_desc, batch_dims)},
    [TN_OP_SCATTER_ND] = {3,
                          1,
                          END(tn_scatter_desc, kind),
                          {{offsetof(tn_scatter_desc, kind), TN_SCATTER_MIN}}},
    [TN_OP_DETECTION_POST_PROCESS] = {3, 4, END(tn_detection_desc, scales)},
    [TN_OP_CLAMP] = {1, 1},
    [TN_OP_ACTIVATION] = {1,
                          1,
                          END(tn_activation_desc, beta),
                          {{offsetof(tn_activation_desc, kind), TN_ACTIVATION_SWISH}}},
    [TN_OP_PRELU] = {2, 1},
    [TN_OP_ADD_MUL_ADD] = {4, 2},
    [TN_OP_FAKE_QUANTIZE] = {1, 1, END(tn_fake_quantize_desc, output_codes)},
    [TN_OP_FULLY_CONNECTED] = {3, 1},
    [TN_OP_EINSUM] = {16, 1, END(tn_einsum_desc, equation)},
    [TN_OP_ATTENTION] = {4, 1, END(tn_attention_desc, causal_offset)},
    [TN_OP_DEPTHWISE_CONV2D] = {3, 1, END(tn_conv_desc, pad_after)},
    [TN_OP_TRANSPOSE_CONV2D] = {3, 1, END(tn_conv_desc, pad_after)},
    [TN_OP_CONV3D] = {3, 1, END(tn_conv_desc, pad_after)},
    [TN_OP_POOL3D] = {1,
                      1,
                      END(tn_pool_desc, count_padding),
                      {{offsetof(tn_pool_desc, kind), TN_POOL_L2}}},
    [TN_OP_SOFTMAX] = {1, 1, END(tn_softmax_desc, beta)},
    [TN_OP_LOG_SOFTMAX] = {1, 1, END(tn_softmax_desc, beta)},
    [TN_OP_BATCH_NORM] = {5, 1, END(tn_norm_desc, epsilon)},
    [TN_OP_INSTANCE_NORM] = {3, 1, END(tn_norm_desc, epsilon)},
    [TN_OP_LAYER_NORM] = {3, 1, END(tn_norm_desc, epsilon)},
    [TN_OP_RMS_NORM] = {2, 1, END(tn_norm_desc, epsilon)},
    [TN_OP_L2_NORM] = {1, 1, END(tn_norm_desc, epsilon)},
    [TN_OP_LOCAL_RESPONSE_NORM] = {1, 1, END(tn_lrn_desc, beta)},
    [TN_OP_PERMUTE] = {1, 1, END(tn_transpose_desc, axes)},
    [TN_OP_SPLIT] = {1, ANY, END(tn_axis_desc, axis)},
    [TN_OP_STACK] = {ANY, 1, END(tn_axis_desc, axis)},
    [TN_OP_TILE] = {1, 1, END(tn_shape_desc, dims)},
    [TN_OP_REVERSE] = {1, 1, END(tn_reverse_desc, axes)},
    [TN_OP_CHANNEL_SHUFFLE] = {1, 1, END(tn_shuffle_desc, groups)},
    [TN_OP_DEPTH_TO_SPACE] = {1, 1, END(tn_depth_desc, channels_outermost)},
    [TN_OP_SPACE_TO_DEPTH] = {1, 1, END(tn_depth_desc, channels_outermost)},
    [TN_OP_BATCH_TO_SPACE] = {1, 1, END(tn_batch_space_desc, after)},
    [TN_OP_SPACE_TO_BATCH] = {1, 1, END(tn_batch_space_desc, after)},
    [TN_OP_CONSTANT] = {1, 1},
    [TN_OP_FILL] = {1, 1, END(tn_shape_desc, dims)},
    [TN_OP_SHAPE] = {1, 1},
    [TN_OP_RANK] = {1, 1},
    [TN_OP_RANGE] = {2, 1, END(tn_shape_desc, dims)},
    [TN_OP_DEBUG] = {1, 1},
    [TN_OP_GATHER_ND] = {2, 1, END(tn_gather_desc, batch_dims)},
    [TN_OP_GATHER_ELEMENTS] = {2, 1, END(tn_gather_desc, batch_dims)},
    [TN_OP_ONE_HOT] = {3, 1, END(tn_one_hot_desc, depth)},
    [TN_OP_LSTM] = {25,
                    3,
                    END(tn_lstm_desc, hidden_zero_point),
                    {{offsetof(tn_lstm_desc, activation), TN_CELL_IDENTITY}}},
    [TN_OP_QUANTIZED_LSTM] = {5, 2},
    [TN_OP_GRU] = {6,
                   2,
                   END(tn_gru_desc, gate_clip),
                   {{offsetof(tn_gru_desc, activation), TN_CELL_IDENTITY}}},
    [TN_OP_CUSTOM] = {ANY, ANY, END(tn_custom_desc, attributes)},
};

typedef struct version {
    const op_extent* ops;
    size_t op_count;
    size_t node_size;  ///< This and the next leave out what was reserved.
    size_t tensor_size;
    size_t attribute_size;
    tn_dtype last_dtype;
    tn_rounding last_rounding;
    int32_t last_attribute_type;
} version;

static const version versions[] = {
    {ops_1_0, TN_COUNT(ops_1_0), END(tn_node, multiplier_count), END(tn_tensor, use_count),
     END(tn_attribute, values), TN_BOOL, TN_ROUNDING_FLOAT_EVEN, TN_ATTRIBUTE_BYTES},
};
_Static_assert(TN_COUNT(versions) + 1 > TN_ABI_MINOR, "each earlier version needs its entry");

/// This and the next two name what `known` lacks, or give NULL.
static const char* newer_in_operands(const version* known, const tn_tensor* const* operands,
                                     uint32_t count, uint32_t most) {
    if (count > most) return "an operand";
    for (uint32_t i = 0; i < count; i++) {
        if (!operands[i]) continue;
        if (operands[i]->dtype > known->last_dtype) return "a type";
        if (tn_is_set_beyond(operands[i], known->tensor_size)) return "a field of a tensor";
    }
    return NULL;
}

static const char* newer_in_descriptor(const version* known, const tn_node* node) {
    const op_extent* op = &known->ops[node->op];
    if (!node->desc) return NULL;
    const size_t size = op->desc_size ? op->desc_size : sizeof(uint32_t);
    if (tn_is_set_beyond(node->desc, size)) return "a field of its descriptor";
    for (size_t i = 0; i < TN_COUNT(op->choices) && op->choices[i].offset; i++) {
        int32_t value = 0;
        memcpy(&value, (const char*)node->desc + op->choices[i].offset, sizeof value);
        if (value > op->choices[i].last) return "a kind or mode";
    }
    for (uint32_t i = 0; node->op == TN_OP_CUSTOM && i < node->custom->attribute_count; i++) {
        const tn_attribute* attribute = node->custom->attributes[i];
        if (attribute->type > known->last_attribute_type ||
            tn_is_set_beyond(attribute, known->attribute_size)) {
            return "a kind of attribute";
        }
    }
    return NULL;
}

static const char* newer_in_node(const version* known, const tn_node* node) {
    if ((size_t)node->op >= known->op_count || !known->ops[node->op].outputs) return "an op";
    if (node->rounding > known->last_rounding) return "a rounding mode";
    if (tn_is_set_beyond(node, known->node_size)) return "a field of the node";
    const op_extent* op = &known->ops[node->op];
    const char* newer = newer_in_descriptor(known, node);
    if (!newer) newer = newer_in_operands(known, node->inputs, node->input_count, op->inputs);
    if (!newer) newer = newer_in_operands(known, node->outputs, node->output_count, op->outputs);
    return newer;
}

tn_status tn_check_node_version(const tn_node* node, uint32_t minor, tn_message* why) {
    const char* newer = minor < TN_COUNT(versions) ? newer_in_node(&versions[minor], node) : NULL;
    if (!newer) return TN_OK;
    return tn_decline(why, "%s uses %s that is newer than the plugin's ABI %d.%u", node->op_name,
                      newer, TN_ABI_MAJOR, minor);
}
