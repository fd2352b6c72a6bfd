#include "op.h"

const gpu_op gpu_dense_ops[] = {
    {0},
};
