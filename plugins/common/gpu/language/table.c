#include "language.h"

const gpu_op gpu_language_ops[] = {
    {TN_OP_BLOCK_MATMUL, GPU_OP_EPILOGUE, gpu_supports_block_matmul, gpu_write_block_matmul},
    {TN_OP_BLOCK_GATHER, 0, NULL, gpu_write_block_gather},
    {TN_OP_ATTENTION, 0, gpu_supports_attention, gpu_write_attention},
    {TN_OP_CACHE_UPDATE, GPU_OP_IN_PLACE, NULL, gpu_write_cache_update},
    {0},
};
