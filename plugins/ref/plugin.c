/// The reference backend: plain scalar C that defines every op.
#include <tenon/kit/kernels.h>

#include "kernels.h"
#include "primitives.h"
#include "scalar/cache.h"

static const tn_kit_op ops[] = {
    {TN_OP_UNARY, .run = ref_map},
    {TN_OP_BINARY, .run = ref_binary, .flags = TN_KIT_CLAMPS},
    {TN_OP_COMPARE, .run = ref_compare},
    {TN_OP_SELECT, .run = ref_select},
    {TN_OP_CAST, .run = ref_cast},
    {TN_OP_QUANTIZE, .run = ref_convert},
    {TN_OP_DEQUANTIZE, .run = ref_convert},
    {TN_OP_RESCALE, .run = ref_rescale, .flags = TN_KIT_CLAMPS},
    {TN_OP_TABLE, .run = ref_table},
    {TN_OP_MATMUL, .run = ref_matmul, .scratch_bytes = ref_matmul_scratch, .flags = TN_KIT_CLAMPS},
    {TN_OP_CONV2D, .run = ref_convolution, .scratch_bytes = ref_convolution_scratch,
     .flags = TN_KIT_CLAMPS},
    {TN_OP_POOL2D, .run = ref_pool, .flags = TN_KIT_CLAMPS},
    {TN_OP_RESIZE, .run = ref_resize},
    {TN_OP_REDUCE, .run = ref_reduce},
    {TN_OP_ARG_MIN_MAX, .run = ref_arg_min_max},
    {TN_OP_CUMSUM, .run = ref_cumsum},
    {TN_OP_TOP_K, .run = ref_top_k, .scratch_bytes = ref_top_k_scratch},
    {TN_OP_RESHAPE, .run = ref_copy, .flags = TN_KIT_ELIDABLE},
    {TN_OP_TRANSPOSE, .run = ref_transpose},
    {TN_OP_SLICE, .run = ref_slice},
    {TN_OP_CONCAT, .run = ref_parts, .flags = TN_KIT_ELIDABLE},
    {TN_OP_PAD, .run = ref_pad},
    {TN_OP_BROADCAST_TO, .run = ref_broadcast},
    {TN_OP_GATHER, .run = ref_gather},
    {TN_OP_SCATTER_ND, .run = ref_scatter_nd, .scratch_bytes = ref_scatter_nd_scratch},
    {TN_OP_DETECTION_POST_PROCESS, .run = tn_kit_detection,
     .scratch_bytes = tn_kit_detection_scratch},

    {TN_OP_CLAMP, .run = ref_clamp, .flags = TN_KIT_CLAMPS},
    {TN_OP_ACTIVATION, .run = ref_map},
    {TN_OP_PRELU, .run = ref_prelu},
    {TN_OP_ADD_MUL_ADD, .run = ref_add_mul_add, .flags = TN_KIT_CLAMPS},
    {TN_OP_FAKE_QUANTIZE, .run = ref_fake_quantize},
    {TN_OP_FULLY_CONNECTED, .run = ref_matmul, .scratch_bytes = ref_matmul_scratch,
     .flags = TN_KIT_CLAMPS},
    {TN_OP_EINSUM, .run = ref_einsum},
    {TN_OP_ATTENTION, .run = ref_attention, .scratch_bytes = ref_attention_scratch},
    {TN_OP_DEPTHWISE_CONV2D, .run = ref_convolution, .scratch_bytes = ref_convolution_scratch,
     .flags = TN_KIT_CLAMPS},
    {TN_OP_TRANSPOSE_CONV2D, .run = ref_convolution, .scratch_bytes = ref_convolution_scratch,
     .flags = TN_KIT_CLAMPS},
    {TN_OP_CONV3D, .run = ref_convolution, .scratch_bytes = ref_convolution_scratch,
     .flags = TN_KIT_CLAMPS},
    {TN_OP_POOL3D, .run = ref_pool, .flags = TN_KIT_CLAMPS},
    {TN_OP_SOFTMAX, .run = ref_softmax},
    {TN_OP_LOG_SOFTMAX, .run = ref_softmax},
    {TN_OP_BATCH_NORM, .run = ref_batch_norm, .flags = TN_KIT_CLAMPS},
    {TN_OP_INSTANCE_NORM, .run = ref_norm},
    {TN_OP_LAYER_NORM, .run = ref_norm},
    {TN_OP_RMS_NORM, .run = ref_norm},
    {TN_OP_L2_NORM, .run = ref_norm},
    {TN_OP_LOCAL_RESPONSE_NORM, .run = ref_local_response_norm},
    {TN_OP_PERMUTE, .run = ref_transpose},
    {TN_OP_SPLIT, .run = ref_parts, .flags = TN_KIT_ELIDABLE},
    {TN_OP_STACK, .run = ref_parts},
    {TN_OP_TILE, .run = ref_tile},
    {TN_OP_REVERSE, .run = ref_reverse},
    {TN_OP_CHANNEL_SHUFFLE, .run = ref_channel_shuffle},
    {TN_OP_DEPTH_TO_SPACE, .run = ref_depth_to_space},
    {TN_OP_SPACE_TO_DEPTH, .run = ref_space_to_depth},
    {TN_OP_BATCH_TO_SPACE, .run = ref_batch_space},
    {TN_OP_SPACE_TO_BATCH, .run = ref_batch_space},
    {TN_OP_CONSTANT, .run = ref_copy},
    {TN_OP_FILL, .run = ref_broadcast},
    {TN_OP_SHAPE, .run = ref_shape},
    {TN_OP_RANK, .run = ref_rank},
    {TN_OP_RANGE, .run = tn_kit_range},
    {TN_OP_CHECK, .run = tn_kit_check},
    {TN_OP_ROTARY, .run = ref_rotary},
    {TN_OP_DYNAMIC_QUANTIZE, .run = ref_dynamic_quantize},
    {TN_OP_MATMUL_INTEGER, .run = ref_matmul_integer},
    {TN_OP_BLOCK_MATMUL, .run = ref_block_matmul, .scratch_bytes = ref_blocks_scratch},
    {TN_OP_BLOCK_GATHER, .run = ref_block_gather, .scratch_bytes = ref_blocks_scratch},
    {TN_OP_DEBUG, .run = tn_kit_debug},
    {TN_OP_GATHER_ND, .run = ref_gather_nd},
    {TN_OP_GATHER_ELEMENTS, .run = ref_gather_elements},
    {TN_OP_CACHE_UPDATE, .create = tn_scalar_cache_update_create},
    {TN_OP_NONZERO, .run = ref_nonzero},
    {TN_OP_NON_MAX_SUPPRESSION, .run = tn_kit_suppression,
     .scratch_bytes = tn_kit_suppression_scratch},
    {TN_OP_UNIQUE, .run = tn_kit_unique, .scratch_bytes = tn_kit_unique_scratch},
    {TN_OP_ONE_HOT, .run = ref_one_hot},
    {TN_OP_RANDOM, .run = ref_random},
    {TN_OP_ROI_ALIGN, .run = tn_kit_roi_align},
    {TN_OP_LSTM, .run = ref_lstm, .scratch_bytes = ref_lstm_scratch},
    {TN_OP_QUANTIZED_LSTM, .run = ref_quantized_lstm},
    {TN_OP_GRU, .run = ref_gru, .scratch_bytes = ref_gru_scratch},
};

typedef struct ref_device {
    tn_device base;
    bool primitives_only;  ///< The option ref.primitives, with which the lowerings are tested.
} ref_device;

static tn_status open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                             tn_message* why) {
    (void)index;
    int64_t primitives_only = 0;
    TN_TRY(tn_kit_option_integer(host, "primitives", 0, 1, &primitives_only, why));
    ref_device* device = host->allocate(host, sizeof *device);
    if (!device) return tn_fail(why, TN_NO_MEMORY, "out of memory for the reference device");
    *device = (ref_device){{host}, primitives_only};
    *out_device = &device->base;
    return TN_OK;
}

static void close_device(tn_device* device) {
    device->host->release(device->host, device);
}

static tn_status supports(tn_device* device, const tn_node* node, tn_message* why) {
    if (((const ref_device*)device)->primitives_only) TN_TRY(ref_require_primitive(node, why));
    return tn_kit_supports(ops, TN_COUNT(ops), device, node, why);
}

static tn_status create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                                 tn_message* why) {
    return tn_kit_create(ops, TN_COUNT(ops), device, node, out_workload, why);
}

const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {
        TN_PLUGIN_HEADER,
        .known_minor = 1,
        .id = "ref",
        .description = "Plain scalar C: the definition of every op",
        .rank = 0,
        .flags = TN_BACKEND_REFERENCE | TN_BACKEND_HOST_CPU,
        .open_device = open_device,
        .close_device = close_device,
        .supports = supports,
        .create_workload = create_workload,
    };
    return &plugin;
}
