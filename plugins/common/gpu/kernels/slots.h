/// What C and the kernels agree on.
#ifndef TENON_GPU_KERNELS_SLOTS_H
#define TENON_GPU_KERNELS_SLOTS_H

/// A kernel only reads its inputs. It writes its outputs, and may read them too.
#define IN0 0
#define IN1 1
#define IN2 2
#define IN3 3
#define IN4 4
#define IN5 5
#define OUT0 6
#define OUT1 7
#define GPU_SLOTS 8

#define GPU_PARAMETER_WORDS 24
/// The upper half belongs to the epilogue.
#define GPU_CONSTANTS 64

/// The loop iterations of one work-item, all its loops together. lavapipe ends loops silently after
/// 65,535, and a real GPU resets when a kernel runs for seconds.
#define GPU_MOST_ITERATIONS 60000

/// As tn_dtype.
#define TYPE_F32 1
#define TYPE_F16 2
#define TYPE_BF16 3
#define TYPE_I64 4
#define TYPE_I32 5
#define TYPE_I16 6
#define TYPE_I8 7
#define TYPE_U8 8
#define TYPE_BOOL 9

#endif
