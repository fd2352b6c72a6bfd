#include "algorithms.h"

#define PRODUCT(op) \
    { op, GPU_OP_EPILOGUE, dense_product_supports, dense_product_write, &dense_product_chooser }

// TN_OP_CONV3D is lowered to one TN_OP_CONV2D, whose product takes nearly all the time.
const gpu_op gpu_dense_ops[] = {
    PRODUCT(TN_OP_MATMUL),
    PRODUCT(TN_OP_FULLY_CONNECTED),
    PRODUCT(TN_OP_CONV2D),
    PRODUCT(TN_OP_TRANSPOSE_CONV2D),
    {TN_OP_DEPTHWISE_CONV2D, GPU_OP_EPILOGUE, dense_depthwise_supports, dense_depthwise_write,
     &dense_depthwise_chooser},
    {0},
};
