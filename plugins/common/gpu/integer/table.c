#include "integer/rows.h"

#define ROW(op, flags, name) \
    { op, flags, gpu_##name##_supports, gpu_##name##_write }
#define TILED(op, flags, name)                                                  \
    {                                                                           \
        op, GPU_OP_CLAMPS | (flags), gpu_##name##_supports, gpu_##name##_write, \
            &gpu_##name##_chooser                                               \
    }

const gpu_op gpu_integer_ops[] = {
    TILED(TN_OP_DEPTHWISE_CONV2D, 0, integer_depthwise),
    TILED(TN_OP_DEPTHWISE_CONV2D, GPU_OP_RESIDUAL, integer_gemm),
    TILED(TN_OP_CONV2D, GPU_OP_RESIDUAL, integer_gemm),
    TILED(TN_OP_FULLY_CONNECTED, GPU_OP_RESIDUAL, integer_gemm),
    TILED(TN_OP_MATMUL, GPU_OP_RESIDUAL, integer_gemm),
    ROW(TN_OP_DEPTHWISE_CONV2D, 0, integer_product),
    ROW(TN_OP_CONV2D, 0, integer_product),
    ROW(TN_OP_FULLY_CONNECTED, 0, integer_product),
    ROW(TN_OP_MATMUL, 0, integer_product),

    ROW(TN_OP_QUANTIZE, 0, code_convert),
    ROW(TN_OP_DEQUANTIZE, 0, code_convert),
    ROW(TN_OP_RESCALE, GPU_OP_CLAMPS, code_convert),
    ROW(TN_OP_CLAMP, GPU_OP_CLAMPS, code_convert),
    ROW(TN_OP_TABLE, 0, code_table),
    {TN_OP_UNARY, 0, gpu_require_quantized, gpu_code_table_write},
    {TN_OP_ACTIVATION, 0, gpu_require_quantized, gpu_code_table_write},
    ROW(TN_OP_BINARY, GPU_OP_CLAMPS, code_binary),
    ROW(TN_OP_PRELU, 0, code_binary),

    ROW(TN_OP_POOL2D, GPU_OP_CLAMPS, code_pool),
    ROW(TN_OP_REDUCE, 0, code_reduce),
    ROW(TN_OP_RESIZE, 0, code_resize),
    ROW(TN_OP_SOFTMAX, 0, code_softmax),
    ROW(TN_OP_LOG_SOFTMAX, 0, code_softmax),
    {0},
};
