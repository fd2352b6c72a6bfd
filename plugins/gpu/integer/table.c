#include "op.h"

const gpu_op gpu_integer_ops[] = {
    {0},
};
