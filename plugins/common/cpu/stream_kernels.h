/// The microkernels that stream over rows. Counts are at least 1, and strides are in floats.
#ifndef TENON_CPU_STREAM_KERNELS_H
#define TENON_CPU_STREAM_KERNELS_H

#include <tenon/ops/normalization.h>
#include <tenon/ops/reduction.h>

#include "level.h"
#include "map.h"

/// y[column][row] = x[row][column], on any elements of four bytes.
typedef void cpu_transpose_kernel(size_t rows, size_t columns, const float* x, ptrdiff_t x_stride,
                                  float* y, ptrdiff_t y_stride);

/// One value for each dense row of `count`, times `scale`. `kind` is a TN_REDUCE_ kind; for
/// MEAN, `scale` is 1 / count.
typedef void cpu_reduce_rows_kernel(int32_t kind, size_t rows, size_t count, const float* x,
                                    float scale, float* y);

/// The same, for each of `count` columns.
typedef void cpu_reduce_columns_kernel(int32_t kind, size_t rows, size_t count, const float* x,
                                       size_t stride, float scale, float* y);

/// A row of bytes has this many at least, which fill any vector, and at most.
#define CPU_ARG_BYTES_MIN 16
#define CPU_ARG_BYTES_MAX 65536

/// The index that TN_OP_ARG_MIN_MAX gives for each dense row of `count` i8 or u8.
typedef void cpu_arg_bytes_kernel(const tn_arg_desc* desc, bool is_signed, size_t rows,
                                  size_t count, const void* x, int32_t* y);

/// The softmax of beta * x, or its logarithm, along each dense row of `count`. y may be x.
typedef void cpu_softmax_rows_kernel(size_t rows, size_t count, const float* x, float beta,
                                     bool logarithm, float* y);

/// The same, down each of `count` columns.
typedef void cpu_softmax_columns_kernel(size_t rows, size_t count, const float* x, size_t stride,
                                        float beta, bool logarithm, float* y);

/// y = (x - mean) / sqrt(max(sum((x - mean)^2) * square_scale + epsilon, floor)) * gamma + beta.
typedef struct cpu_norm_params {
    bool centred;  ///< False: the mean is taken to be 0.
    float square_scale;
    float epsilon;
    float floor;
    const float* gamma;  ///< These two may be NULL.
    const float* beta;
} cpu_norm_params;

/// Normalises each dense row of `count`. y may be x.
typedef void cpu_normalize_kernel(size_t rows, size_t count, const float* x,
                                  const cpu_norm_params* params, float* y);

#define CPU_NORM_COLUMNS 64

/// The same down each of `count` columns, at most `CPU_NORM_COLUMNS`, along which gamma and beta
/// run. y is not x.
typedef void cpu_normalize_columns_kernel(size_t rows, size_t count, const float* x, size_t stride,
                                          const cpu_norm_params* params, float* y);

/// The local response norm along each dense row of `count`, with a positive bias and beta.
/// `squares` has room for `before + count + after` floats. y may be x.
typedef void cpu_local_response_kernel(size_t rows, size_t count, const float* x,
                                       const tn_lrn_desc* desc, float* squares, float* y);

/// Neighbouring output pixels whose windows have the same extent inside the input.
typedef struct cpu_pool_run {
    size_t pixels;
    size_t channels;
    size_t height;  ///< These two may be 0.
    size_t width;
    const float* x;  ///< The first element of the first window.
    size_t x_step;   ///< From one window to the next.
    size_t row_step;
    size_t column_step;
    float* y;
    size_t y_step;
    float scale;  ///< Turns a sum into an average.
    float low;
    float high;
} cpu_pool_run;

/// `kind` is a TN_POOL_ kind.
typedef void cpu_pool_kernel(int32_t kind, const cpu_pool_run* run);

/// The two input pixels that an output pixel lies between.
typedef struct cpu_resize_tap {
    int32_t first;
    int32_t second;
    float weight;  ///< The second's.
} cpu_resize_tap;

/// An output row, between two input rows.
typedef struct cpu_bilinear_row {
    size_t pixels;
    size_t channels;
    const cpu_resize_tap* taps;
    const float* top;
    const float* bottom;
    float weight;  ///< The bottom's.
    size_t x_step;
    float* y;
    size_t y_step;
} cpu_bilinear_row;

typedef void cpu_bilinear_kernel(const cpu_bilinear_row* row);

enum { CPU_ROI_TAPS = 32 };

/// Some rows, or some columns, of an image.
typedef struct cpu_roi_taps {
    size_t count;
    size_t offsets[CPU_ROI_TAPS];  ///< In elements.
    float weights[CPU_ROI_TAPS];
} cpu_roi_taps;

/// The pixels where those rows and columns cross, each with the product of their weights.
typedef struct cpu_roi_bin {
    size_t channels;
    const cpu_roi_taps* rows;
    const cpu_roi_taps* columns;
    const float* x;
    float* y;
    bool continues;  ///< It starts from y, and otherwise from `initial`.
    float initial;
} cpu_roi_bin;

/// Their sum or their largest, by the TN_ROI_ kind.
typedef void cpu_roi_kernel(int32_t kind, const cpu_roi_bin* bin);

struct cpu_stream_kernels {
    const cpu_map_kernels* maps;
    const struct cpu_attention_kernels* attention;
    cpu_transpose_kernel* transpose;
    cpu_reduce_rows_kernel* reduce_rows;
    cpu_reduce_columns_kernel* reduce_columns;
    cpu_arg_bytes_kernel* arg_bytes;
    cpu_softmax_rows_kernel* softmax_rows;
    cpu_softmax_columns_kernel* softmax_columns;
    cpu_normalize_kernel* normalize;
    cpu_normalize_columns_kernel* normalize_columns;
    cpu_local_response_kernel* local_response;
    cpu_pool_kernel* pool;
    cpu_bilinear_kernel* bilinear;
    cpu_roi_kernel* roi_bin;
};

#endif
