/// The elementwise kernels that take any broadcasting.
#ifndef TENON_GPU_KERNELS_BROADCAST_H
#define TENON_GPU_KERNELS_BROADCAST_H

/// X is the result's innermost axis, along which input i advances by `steps[i]`. Y covers
/// `outer_rank` more axes. For each, innermost first, IN3 has its size and the inputs' strides.
struct broadcast_parameters {
    int steps[3];
    int outer_rank;
    float alpha;
    float beta;
    int low[2];  ///< The clamp of an integer result: the low word, then the high one.
    int high[2];
    int pairs;  ///< Half of the last axis, for a rotation.
};
#define MAP_FUNCTION GPU_CONSTANT(0)
#define MAP_INPUT_TYPE GPU_CONSTANT(1)
#define MAP_OUTPUT_TYPE GPU_CONSTANT(2)
#define MAP_IS_BINARY GPU_CONSTANT(3)
#define MAP_HAS_OUTER GPU_CONSTANT(4)
#define MAP_SECOND_TYPE GPU_CONSTANT(5)  ///< Of IN1, for floats.
/// In "map_vectors", where X counts vectors: bit i is `steps[i]`.
#define MAP_DENSE_INPUTS GPU_CONSTANT(6)

#endif
