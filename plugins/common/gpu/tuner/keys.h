/// The keys of rows in a tuning file. They are stored in users' files, so a change to how one is
/// spelled discards what was measured.
#ifndef TENON_GPU_TUNER_KEYS_H
#define TENON_GPU_TUNER_KEYS_H

#include "op.h"

/// Keys may be cut short or collide, since each row is checked against what it is used for.
typedef struct gpu_key {
    char text[256];
} gpu_key;

/// For an algorithm and tile: "conv2d/f32/1x8x8x3,c4x3x3x3,c4/1x8x8x4/fused2".
gpu_key gpu_job_key(const gpu_device* device, const gpu_job* job);

/// The same for every shape: "conv2d/f32".
gpu_key gpu_op_key(const gpu_job* job);

/// For a local size: "gemm/64x8x1/5f0c29a1", with the extent and a hash of the kernel's constants
/// and of the sizes of its operands.
gpu_key gpu_launch_key(const gpu_device* device, const gpu_launch* launch);

#endif
