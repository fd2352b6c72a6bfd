/// The local response norm. GLOBAL_X is a vector of channels, GLOBAL_Y the column, and GLOBAL_Z
/// counts the rows. Across channels, all pixels are one row.
#ifndef TENON_GPU_KERNELS_LOCAL_RESPONSE_H
#define TENON_GPU_KERNELS_LOCAL_RESPONSE_H

#define RESPONSE_TYPE GPU_CONSTANT(0)
#define RESPONSE_WITHIN_CHANNEL GPU_CONSTANT(1)

struct local_response_parameters {
    int height;
    int channels;
    int count;  ///< The elements of x.
    int before;
    int after;
    float bias;
    float alpha;
    float beta;
};

#endif
