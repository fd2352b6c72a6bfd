/// Nodes and graphs, as backends see them and builders take them.
#ifndef TENON_NODE_H
#define TENON_NODE_H

#include <tenon/ops.h>

/// One op applied to tensors. A node that the core hands to a backend has passed its op's checks,
/// and has a complete descriptor. It owns nothing. Its size never changes, so it may be copied.
typedef struct tn_node {
    uint32_t struct_size;
    tn_op op;
    const char* op_name;  ///< Set by the core: "conv2d".
    const char* name;     ///< The name in the source model, which nodes derived from it share.
    /// The op's descriptor; NULL for an op without one.
    union {
        const void* desc;
        const tn_activation_desc* activation;
        const tn_arg_desc* arg;
        const tn_attention_desc* attention;
        const tn_axis_desc* along;
        const tn_batch_space_desc* batch_space;
        const tn_binary_desc* binary;
        const tn_blocks_desc* blocks;
        const tn_check_desc* check;
        const tn_compare_desc* compare;
        const tn_conv_desc* conv;
        const tn_cumsum_desc* cumsum;
        const tn_custom_desc* custom;
        const tn_depth_desc* depth;
        const tn_detection_desc* detection;
        const tn_einsum_desc* einsum;
        const tn_fake_quantize_desc* fake_quantize;
        const tn_gather_desc* gather;
        const tn_gru_desc* gru;
        const tn_lrn_desc* lrn;
        const tn_lstm_desc* lstm;
        const tn_matmul_desc* matmul;
        const tn_norm_desc* norm;
        const tn_one_hot_desc* one_hot;
        const tn_pad_desc* pad;
        const tn_pool_desc* pool;
        const tn_random_desc* random;
        const tn_reduce_desc* reduce;
        const tn_resize_desc* resize;
        const tn_reverse_desc* reverse;
        const tn_roi_align_desc* roi_align;
        const tn_scatter_desc* scatter;
        const tn_shape_desc* shape;
        const tn_shuffle_desc* shuffle;
        const tn_slice_desc* slice;
        const tn_softmax_desc* softmax;
        const tn_suppression_desc* suppression;
        const tn_top_k_desc* top_k;
        const tn_transpose_desc* transpose;
        const tn_unary_desc* unary;
        const tn_unique_desc* unique;
    };
    uint32_t input_count;
    uint32_t output_count;
    const tn_tensor* const* inputs;  ///< An absent optional input is NULL.
    const tn_tensor* const* outputs;
    /// Not 0: output 0 is limited to `clamp_min` and `clamp_max`, which are real values and may be
    /// infinite; NaN stays NaN. A quantized output is limited to the bounds quantized with the
    /// node's rounding. A backend that declines the clamp is offered the node without it. A u64
    /// output takes no clamp.
    int32_t has_clamp;
    float clamp_min;
    float clamp_max;
    tn_rounding rounding;
    /// What a quantized convolution, matrix product, multiplication or rescale scales its
    /// accumulator by: one value, or one per output channel. Formats derive it differently, so a
    /// builder's caller may give it; otherwise the core derives it from the scales.
    const double* multipliers;
    uint32_t multiplier_count;
    uint32_t reserved[7];  ///< Zero.
} tn_node;

/// Input `index` of `node`, or NULL if it is absent.
static inline const tn_tensor* tn_node_input(const tn_node* node, uint32_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

/// Nodes in an order in which they can run, with the tensors that cross their boundary. It owns
/// nothing.
typedef struct tn_graph {
    uint32_t struct_size;
    uint32_t node_count;
    const tn_node* const* nodes;
    uint32_t input_count;
    uint32_t output_count;
    /// Read but not written here, constants too, in the order in which they are bound. The core
    /// lists each once. A graph that a backend makes of a lone node has that node's operands
    /// instead, so one may repeat or be NULL; the host's functions take either.
    const tn_tensor* const* inputs;
    const tn_tensor* const* outputs;  ///< Written here and needed elsewhere.
    uint32_t tensor_id_limit;         ///< Every tensor's `id` is below this.
} tn_graph;

#endif
