/// Adds up the parts of a split sum, which are f32 [rows, splits, channels], and ends as a product.
#ifndef TENON_GPU_KERNELS_SUM_SPLITS_H
#define TENON_GPU_KERNELS_SUM_SPLITS_H

struct sum_splits_parameters {
    int splits;
    int channels;
};

#endif
