#include "op.h"

const gpu_op gpu_general_ops[] = {
    {0},
};
