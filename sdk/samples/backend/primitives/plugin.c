/// The backend "sample-primitives" runs the primitive ops in plain loops. Tenon lowers all other
/// ops to these, and whatever a row declines, so it runs whole models.
///
/// To speed an op up, put a row for your kernel above the op's row. The first row that accepts a
/// node gets it, so yours may decline what it cannot do. A row for a composite op, such as
/// TN_OP_SOFTMAX, takes the place of that op's lowering. <tenon/ops.h> lists the ops.
#include "kernels.h"

/// Tenon lowers a quantized node to integer ones.
static tn_status unquantized(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && tn_is_quantized(node->inputs[i])) {
            return tn_decline(why, "quantized %s is not supported", node->op_name);
        }
    }
    return TN_OK;
}

/// Tenon lowers a node on 16-bit floats to an f32 one between casts.
static tn_status no_halves(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    const tn_dtype dtype = node->inputs[0]->dtype;
    if (dtype != TN_F16 && dtype != TN_BF16) return TN_OK;
    return tn_decline(why, "%s on %s is not supported", node->op_name, tn_dtype_name(dtype));
}

static tn_status pool2d_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (tn_dtype_is_float(node->inputs[0]->dtype) || node->pool->kind == TN_POOL_MAX) return TN_OK;
    return tn_decline(why, "only the maximum is supported on integers");
}

static tn_status resize_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (tn_dtype_is_float(node->inputs[0]->dtype)) return TN_OK;
    if (node->resize->kind == TN_RESIZE_NEAREST) return TN_OK;
    return tn_decline(why, "only nearest resizing is supported on integers");
}

static tn_status pad_supports(tn_device* device, const tn_node* node, tn_message* why) {
    (void)device;
    if (!node->inputs[0]->channel_zero_points) return TN_OK;
    return tn_decline(why, "zero points by channel are not supported");
}

static tn_status scatter_nd_supports(tn_device* device, const tn_node* node, tn_message* why) {
    if (node->scatter->kind == TN_SCATTER_UPDATE) return TN_OK;
    TN_TRY(no_halves(device, node, why));
    return unquantized(device, node, why);
}

static const tn_kit_op ops[] = {
    // elementwise.c
    {TN_OP_UNARY, unquantized, unary_run},
    {TN_OP_BINARY, unquantized, binary_run, .flags = TN_KIT_CLAMPS},
    {TN_OP_COMPARE, unquantized, compare_run},
    {TN_OP_SELECT, .run = select_run},
    {TN_OP_CAST, .run = cast_run},
    // quantization.c
    {TN_OP_QUANTIZE, .run = quantize_run},
    {TN_OP_DEQUANTIZE, .run = dequantize_run},
    {TN_OP_RESCALE, .run = rescale_run, .flags = TN_KIT_CLAMPS},
    {TN_OP_TABLE, .run = table_run},
    // products.c
    {TN_OP_MATMUL, no_halves, matmul_run, .flags = TN_KIT_CLAMPS},
    {TN_OP_CONV2D, no_halves, conv2d_run, .flags = TN_KIT_CLAMPS},
    // images.c
    {TN_OP_POOL2D, pool2d_supports, pool2d_run, .flags = TN_KIT_CLAMPS},
    {TN_OP_RESIZE, resize_supports, resize_run},
    // reduction.c
    {TN_OP_REDUCE, unquantized, reduce_run},
    {TN_OP_ARG_MIN_MAX, unquantized, arg_min_max_run},
    {TN_OP_CUMSUM, unquantized, cumsum_run},
    {TN_OP_TOP_K, unquantized, top_k_run, .scratch_bytes = top_k_scratch},
    // movement.c
    {TN_OP_RESHAPE, .run = reshape_run, .flags = TN_KIT_ELIDABLE},
    {TN_OP_TRANSPOSE, .run = transpose_run},
    {TN_OP_SLICE, .run = slice_run},
    {TN_OP_CONCAT, .run = concat_run, .flags = TN_KIT_ELIDABLE},
    {TN_OP_PAD, pad_supports, pad_run},
    {TN_OP_BROADCAST_TO, .run = broadcast_run},
    // indexing.c
    {TN_OP_GATHER, .run = gather_run},
    {TN_OP_SCATTER_ND, scatter_nd_supports, scatter_nd_run},
    // The kit has the rare ops that cannot be lowered.
    {TN_OP_DETECTION_POST_PROCESS, .run = tn_kit_detection,
     .scratch_bytes = tn_kit_detection_scratch},
    {TN_OP_NON_MAX_SUPPRESSION, .run = tn_kit_suppression,
     .scratch_bytes = tn_kit_suppression_scratch},
    {TN_OP_UNIQUE, .run = tn_kit_unique, .scratch_bytes = tn_kit_unique_scratch},
    {TN_OP_ROI_ALIGN, .run = tn_kit_roi_align},
    {TN_OP_DEBUG, .run = tn_kit_debug},
};

TN_KIT_BACKEND(ops, .id = "sample-primitives", .description = "The primitive ops, in plain loops",
               .known_minor = 1, .rank = 200)
