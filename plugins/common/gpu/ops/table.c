#include "general.h"

/// The movement ops that are missing here lower to a transposition, slice or broadcast between
/// reshapes, which the core skips.
const gpu_op gpu_general_ops[] = {
    {TN_OP_RESHAPE, GPU_OP_ELIDABLE, NULL, gpu_write_copy},
    {TN_OP_CONSTANT, 0, NULL, gpu_write_copy},
    {TN_OP_CONCAT, GPU_OP_ELIDABLE, NULL, gpu_write_parts},
    {TN_OP_SPLIT, GPU_OP_ELIDABLE, NULL, gpu_write_parts},
    {TN_OP_TRANSPOSE, 0, gpu_supports_view, gpu_write_view},
    {TN_OP_SLICE, 0, gpu_supports_view, gpu_write_view},
    {TN_OP_BROADCAST_TO, 0, gpu_supports_view, gpu_write_view},
    {TN_OP_TILE, 0, gpu_supports_view, gpu_write_view},
    {TN_OP_SHAPE, 0, NULL, gpu_write_shape},
    {TN_OP_RANK, 0, NULL, gpu_write_shape},
    {TN_OP_RANGE, 0, gpu_supports_range, gpu_write_range},
    {TN_OP_CHECK, 0, gpu_supports_check, gpu_write_check},
    {TN_OP_PAD, 0, NULL, gpu_write_pad},

    {TN_OP_GATHER, 0, NULL, gpu_write_gather},
    {TN_OP_GATHER_ND, 0, NULL, gpu_write_gather},
    {TN_OP_SCATTER_ND, 0, gpu_supports_scatter, gpu_write_scatter},

    {TN_OP_REDUCE, 0, gpu_supports_reduce, gpu_write_reduce},
    {TN_OP_CUMSUM, 0, gpu_supports_cumsum, gpu_write_cumsum},
    {TN_OP_ARG_MIN_MAX, 0, NULL, gpu_write_arg_min_max},
    {TN_OP_TOP_K, 0, gpu_supports_top_k, gpu_write_top_k},

    {TN_OP_SOFTMAX, 0, gpu_supports_norm, gpu_write_norm},
    {TN_OP_LOG_SOFTMAX, 0, gpu_supports_norm, gpu_write_norm},
    {TN_OP_L2_NORM, 0, gpu_supports_norm, gpu_write_norm},
    {TN_OP_INSTANCE_NORM, GPU_OP_EPILOGUE, gpu_supports_norm_with_epilogue, gpu_write_norm},
    {TN_OP_INSTANCE_NORM, 0, gpu_supports_norm, gpu_write_norm},
    {TN_OP_LAYER_NORM, GPU_OP_EPILOGUE, gpu_supports_norm_with_epilogue, gpu_write_norm},
    {TN_OP_LAYER_NORM, 0, gpu_supports_norm, gpu_write_norm},
    {TN_OP_RMS_NORM, GPU_OP_EPILOGUE, gpu_supports_norm_with_epilogue, gpu_write_norm},
    {TN_OP_RMS_NORM, 0, gpu_supports_norm, gpu_write_norm},
    {TN_OP_LOCAL_RESPONSE_NORM, 0, gpu_supports_local_response, gpu_write_local_response},

    {TN_OP_POOL2D, 0, gpu_supports_global_pool, gpu_write_global_pool},
    {TN_OP_POOL2D, GPU_OP_EPILOGUE, gpu_supports_float_pool, gpu_write_float_pool},
    {TN_OP_POOL2D, GPU_OP_CLAMPS, gpu_supports_integer_pool, gpu_write_integer_pool},
    {TN_OP_POOL3D, 0, gpu_supports_global_pool, gpu_write_global_pool},
    {TN_OP_POOL3D, GPU_OP_EPILOGUE, gpu_supports_float_pool, gpu_write_float_pool},
    {TN_OP_POOL3D, GPU_OP_CLAMPS, gpu_supports_integer_pool, gpu_write_integer_pool},
    {TN_OP_RESIZE, 0, gpu_supports_nearest, gpu_write_nearest},
    {TN_OP_RESIZE, GPU_OP_EPILOGUE, gpu_supports_bilinear, gpu_write_bilinear},
    {0},
};
