/// The microkernels of f32 matrix products and convolutions. Sizes and strides count floats.
///
/// A level's `half` has the same kernels in f16 arithmetic. Their weights are f16, and so is each
/// operand that is marked as half; sizes and strides then count those.
#ifndef TENON_CPU_DENSE_KERNELS_H
#define TENON_CPU_DENSE_KERNELS_H

#include "level.h"

/// The most products that are summed in f16, before the sum is added to the output. A longer sum
/// would grow until it rounds its terms away.
#define CPU_HALF_DEPTH 256

/// The address `count` elements past `data`, which with `half` holds f16.
static inline float* cpu_advance(const float* data, size_t count, bool half) {
    return (float*)((const char*)data + count * (half ? sizeof(uint16_t) : sizeof(float)));
}

/// Where sums go: data[row][column] = clamp(sum + bias[column] + addend[row][column]).
typedef struct cpu_sink {
    float* data;
    size_t stride;
    const float* bias;    ///< May be NULL.
    const float* addend;  ///< May be `data`.
    size_t addend_stride;
    size_t addend_columns;  ///< The addend is zero from this column on.
    float min;              ///< Infinite bounds cost nothing.
    float max;
    bool half;  ///< Of `data` and `addend`.
} cpu_sink;

/// The part of `sink` that starts at this row and column.
static inline cpu_sink cpu_sink_at(const cpu_sink* sink, size_t row, size_t column) {
    cpu_sink part = *sink;
    part.data = cpu_advance(part.data, row * sink->stride + column, sink->half);
    if (part.bias) part.bias += column;
    part.addend_columns = column < sink->addend_columns ? sink->addend_columns - column : 0;
    if (part.addend_columns) {
        part.addend = cpu_advance(part.addend, row * sink->addend_stride + column, sink->half);
    }
    return part;
}

/// Makes the later slices of a sum add to what is there.
static inline void cpu_sink_accumulate(cpu_sink* sink) {
    sink->bias = NULL;
    sink->addend = sink->data;
    sink->addend_stride = sink->stride;
    sink->addend_columns = SIZE_MAX;
}

/// The rows of a product's left operand. Each is `taps` runs of `depth` floats.
typedef struct cpu_rows {
    size_t count;
    size_t depth;
    size_t taps;
    /// Without `table` there is one tap, and row i starts at `data + i * stride + offset`. With it,
    /// that row's tap t starts at `table[t * count + i] + offset`.
    const float* data;
    size_t stride;
    const void* const* table;
    size_t offset;
    bool half;
} cpu_rows;

typedef struct cpu_gemm_call {
    cpu_rows a;
    const float* b;  ///< A panel: for each tap and depth, a whole number of vectors.
    size_t columns;  ///< They reach into the panel's last vector.
    cpu_sink sink;
    /// The panel that comes next, which is fetched from memory meanwhile.
    const float* upcoming;
    size_t upcoming_size;
} cpu_gemm_call;

/// Multiplies any number of rows by one panel, in tiles of `rows` by `vectors`.
typedef struct cpu_gemm_kernel {
    const char* name;
    uint32_t rows;
    uint32_t vectors;
    void (*run)(const cpu_gemm_call* call);
} cpu_gemm_kernel;

/// Multiplies the row `x` by a matrix that is not packed, into the first row of `sink`.
typedef void cpu_gemv(const float* x, size_t depth, const float* b, size_t b_stride, size_t columns,
                      const cpu_sink* sink);

#define CPU_FEW_ROWS 3

/// Multiplies at most `CPU_FEW_ROWS` rows without a table by whole panels of `panel_vectors`, which
/// start `b_stride` apart.
typedef void cpu_gemv_packed(const cpu_rows* a, const float* b, size_t b_stride, size_t panels,
                             const cpu_sink* sink);

/// One output line of a depthwise convolution. The input and the bias are read in whole vectors.
typedef struct cpu_depthwise_call {
    const float* input;  ///< The first input line under the window.
    size_t lines;        ///< How many of the window's lines are inside the input.
    size_t line_step;
    size_t input_stride;  ///< From pixel to pixel.
    int64_t input_width;
    int64_t output_width;
    int64_t kernel_width;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
    size_t channels;
    const float* weights;  ///< [channel vector][line][tap][lane], from the first line that counts.
    size_t weights_step;   ///< From one channel vector to the next.
    cpu_sink sink;         ///< Without an addend.
    bool half_input;
} cpu_depthwise_call;

/// Takes windows of this width and stride without dilation, with at most half a window of padding
/// on each side, on lines of at least `pixels`. A `kernel_width` of 0 takes anything.
typedef struct cpu_depthwise_kernel {
    const char* name;
    uint32_t kernel_width;
    uint32_t stride;
    uint32_t pixels;
    void (*run)(const cpu_depthwise_call* call);
} cpu_depthwise_kernel;

/// The outputs that a Winograd tile has inside the tensor.
typedef struct cpu_winograd_place {
    size_t pixel;
    uint32_t height;
    uint32_t width;
} cpu_winograd_place;

/// Transformed tiles: point p of tile i starts at `data + p * plane + i * stride`.
typedef struct cpu_winograd_planes {
    float* data;
    size_t plane;
    size_t stride;  ///< Whole vectors.
    size_t tiles;
} cpu_winograd_planes;

/// The operands of the plain convolution, for the tiles whose products cannot be trusted.
typedef struct cpu_winograd_operands {
    const void* const* table;  ///< As for `transform_input`.
    const float* padding;      ///< What the table has for a pixel outside the input.
    size_t channels;
    /// A tap's weights: for each channel, a row as long as those of the products.
    const float* (*find_tap)(const void* user, size_t tap);
    const void* user;
} cpu_winograd_operands;

/// F(outputs, taps) along one axis, or nested along two. It has `outputs + taps - 1` points an
/// axis.
typedef struct cpu_winograd_kernel {
    const char* name;
    uint32_t outputs;
    uint32_t taps;
    uint32_t axes;
    /// Point p of tile i is at `table[p * tiles + i]`, and is read in whole vectors.
    void (*transform_input)(const void* const* table, const cpu_winograd_planes* planes);
    /// A tile's lines are `line_pixels` apart; with one axis, its outputs are.
    void (*transform_output)(const cpu_winograd_planes* planes, const cpu_winograd_place* places,
                             size_t line_pixels, size_t columns, const cpu_sink* sink,
                             const cpu_winograd_operands* plain);
} cpu_winograd_kernel;

/// What the choices of blocks and algorithms depend on.
typedef struct cpu_dense_tuning {
    uint32_t panel_vectors;  ///< The width of all panels but the last, which may be any kernel's.
    uint32_t row_multiple;   ///< Blocks of this many rows leave the main tiles no remainder.
    uint32_t depth_block;    ///< Longer sums are split, so that a panel's slice stays in cache.
    uint32_t l1_bytes;
    uint32_t l2_bytes;
} cpu_dense_tuning;

#define CPU_PEAK_SUMS 14

struct cpu_dense_kernels {
    uint32_t lanes;
    cpu_dense_tuning tuning;
    /// Each list ends with an entry without a name. Entry i of `gemm` is i + 1 vectors wide.
    const cpu_gemm_kernel* gemm;
    uint32_t gemm_count;
    const cpu_depthwise_kernel* depthwise;
    const cpu_winograd_kernel* winograd;
    cpu_gemv* gemv;             ///< b is [depth][columns].
    cpu_gemv* gemv_transposed;  ///< b is [columns][depth].
    cpu_gemv_packed* gemv_packed;
    /// Does `CPU_PEAK_SUMS` independent vector multiply-adds a turn, to measure the peak rate.
    float (*multiply_in_registers)(size_t turns);
    /// The arithmetic is f16. There is no `gemv`, and `gemm` takes only f16 rows without a table.
    bool half;
    /// Makes such rows of `count` rows of `a`, from `first` on. It may write a vector past each.
    void (*gather)(const cpu_rows* a, size_t first, size_t count, uint16_t* to, size_t to_stride);
};

#endif
