/// A chain of elementwise steps, as a kernel of its own.
#ifndef TENON_GPU_KERNELS_CHAIN_H
#define TENON_GPU_KERNELS_CHAIN_H

struct chain_parameters {
    int channels;
};
#define CHAIN_TYPE GPU_CONSTANT(0)
#define CHAIN_ALIGNED GPU_CONSTANT(1)  ///< Not 0: `channels` is a multiple of LANES.

#endif
