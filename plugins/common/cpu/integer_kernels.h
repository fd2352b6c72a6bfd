/// The microkernels of 8-bit arithmetic. Each level has one table of them.
#ifndef TENON_CPU_INTEGER_KERNELS_H
#define TENON_CPU_INTEGER_KERNELS_H

#include <tenon/numerics/quantize.h>

#include "block_kernels.h"
#include "dense_kernels.h"
#include "level.h"
#include "map.h"
#include "window.h"

/// The most columns in a panel, and channels in a depthwise block, at any level.
#define CPU_MAX_COLUMNS 32
/// What kernels that say so may read past their input, or write past their scratch.
#define CPU_INTEGER_OVERRUN 64

/// How u8 or i8 elements are read and written. Kernels work on codes from 0 to 255, which are the
/// stored bytes XOR `flip`, so that one kernel serves both types.
typedef struct cpu_codes {
    int32_t flip;
    int32_t zero_point;  ///< These three are codes.
    int32_t min;         ///< The clamp of an output.
    int32_t max;
} cpu_codes;

/// How sums become outputs.
typedef enum cpu_scaling {
    CPU_SCALING_NONE,  ///< They are stored as i32.
    CPU_SCALING_FLOAT,
    CPU_SCALING_FIXED,
    /// Fixed point for multipliers below 1/2, where the clamp takes every negative result to the
    /// zero point or above. Both roundings are then upward, and merge into one addition.
    CPU_SCALING_RECTIFIED,
} cpu_scaling;

typedef struct cpu_multiplier {
    tn_fixed_multiplier fixed;
    float real;
} cpu_multiplier;

typedef struct cpu_column {
    int32_t bias;
    int32_t zero_point;  ///< The code of a zero weight.
    cpu_multiplier multiplier;
} cpu_column;

/// The weights of neighbouring output channels: one panel or depthwise block.
typedef struct cpu_filters {
    const uint8_t* weights;
    size_t count;
    size_t repeats;  ///< A depthwise block holds its channels this many times over.
    size_t depth;
    size_t column_stride;
    size_t depth_stride;
    uint8_t flip;
    int32_t x_zero_point;
    cpu_scaling scaling;
    bool widened;  ///< A panel holds its weights as operands, rather than as bytes.
    cpu_column columns[CPU_MAX_COLUMNS];
} cpu_filters;

/// Turns pixels into rows of operands. It overruns both.
typedef struct cpu_gather_call {
    const cpu_window* window;  ///< NULL: row i is pixel i.
    const uint8_t* x;
    size_t pixel_stride;
    size_t channels;
    cpu_codes codes;
    size_t first;  ///< The output pixel of the first row, counting on through the batch.
    size_t rows;
    void* a;
    size_t a_stride;    ///< In operands. With a window, it has room for the overrun.
    int32_t* row_sums;  ///< If not NULL, gets each row's sum less its zero points.
} cpu_gather_call;

/// Multiplies gathered rows by one panel.
typedef struct cpu_integer_gemm_call {
    size_t rows;
    size_t depth;  ///< A multiple of `depth_multiple`.
    size_t columns;
    const void* a;
    size_t a_stride;
    const int32_t* row_sums;  ///< Needed if operands are bytes and a weight's zero is not code 128.
    const void* panel;
    void* widening;  ///< Room for the panel's weights as operands, if it does not hold them so.
    uint8_t* y;
    size_t y_stride;  ///< In bytes.
    cpu_codes codes;
} cpu_integer_gemm_call;

#define CPU_DYNAMIC_DEPTH 8

/// Room that the panels of a dynamic product share, for what does not fit in them.
typedef struct cpu_spare_room {
    char* next;
    char* end;
} cpu_spare_room;

/// Multiplies gathered rows, whose zero point is known only now, by neighbouring panels.
typedef struct cpu_dynamic_gemm_call {
    size_t rows;
    size_t depth;  ///< A multiple of `CPU_DYNAMIC_DEPTH`, and the stride of `a`.
    size_t columns;
    const void* a;
    const uint8_t* x;  ///< The rows before they were gathered, if they are u8. It overruns them.
    size_t x_stride;
    int32_t zero_point;       ///< A code.
    const int32_t* row_sums;  ///< As for `cpu_integer_gemm_call`.
    const char* panels;
    size_t panel_bytes;
    void* widening;  ///< Room for one panel's weights as operands.
    int32_t* sums;   ///< Room for the rows of one panel.
    bool is_real;    ///< False: the sums are stored as i32, and only the sink's rows matter.
    float scale;     ///< The sums are multiplied by this, or by its products with `scales`.
    const float* scales;
    cpu_sink sink;
} cpu_dynamic_gemm_call;

/// One line of a depthwise convolution, whose input is i16 without a zero point. It overruns that.
typedef struct cpu_integer_depthwise_call {
    size_t pixels;
    size_t channels;
    size_t tap_pairs;
    const int16_t* const* taps;  ///< What the first pixel reads.
    size_t x_step;
    const void* blocks;
    size_t block_bytes;
    uint8_t* y;
    size_t y_stride;
    cpu_codes codes;
} cpu_integer_depthwise_call;

typedef struct cpu_code_params {
    cpu_codes codes[3];  ///< Of the inputs, and last of the output.
    /// Fixed point: those of `tn_fixed_sum`, or a product's last. Floats: the three scales.
    cpu_multiplier multipliers[3];
    int32_t sign;  ///< Of a sum's second operand.
    tn_rounding rounding;
    const uint8_t* table;  ///< By code.
} cpu_code_params;

/// An elementwise op. It touches nothing outside the tile.
typedef void cpu_code_map(const cpu_map_tile* tile, const cpu_code_params* params);

/// Pixels in `lines` lines of `length`. Kernels overrun them, and the row that they write.
typedef struct cpu_patch {
    const uint8_t* x;
    size_t lines;
    size_t line_step;
    size_t length;
    size_t pixel_step;
    size_t channels;
    int32_t flip;
} cpu_patch;

typedef struct cpu_code_tap {
    size_t first;
    size_t second;
    float fraction;  ///< In 1024ths for fixed point.
} cpu_code_tap;

typedef enum cpu_blending {
    CPU_BLENDING_FIXED,
    CPU_BLENDING_HALF_UP,  ///< In f32, then 1/2 is added and the fraction dropped.
    CPU_BLENDING_EVEN,
} cpu_blending;

/// One output line of a bilinear resize of dense pixels. It overruns the input and the scratch.
typedef struct cpu_blend_call {
    cpu_blending blending;
    int32_t flip;
    const uint8_t* top;
    const uint8_t* bottom;
    float fraction;
    size_t x_pixels;
    size_t channels;
    const cpu_code_tap* taps;
    size_t pixels;
    float* scratch[2];  ///< An input line each.
    uint8_t* y;
} cpu_blend_call;

struct cpu_integer_kernels {
    const char* gemm_name;  ///< With its tile and level.
    const char* depthwise_name;
    size_t columns;  ///< Of a panel or depthwise block.
    size_t tile_rows;
    size_t depth_multiple;
    size_t operand_size;  ///< 2: operands have their zero points taken off. 1: they are bytes.
    size_t header_bytes;  ///< Before the weights of a panel or block.
    size_t products_per_cycle;

    void (*pack_panel)(const cpu_filters* filters, void* panel);
    void (*gather)(const cpu_gather_call* call);
    void (*gemm)(const cpu_integer_gemm_call* call);

    const char* dynamic_gemm_name;
    size_t dynamic_header_bytes;
    size_t dynamic_tile_rows;
    size_t weights_per_spare_byte;  ///< 0 if it has no use for spare room.
    /// Its weights stay bytes, and come from a matrix whose `column_stride` is 1. Only u8 rows may
    /// meet a panel that was given spare room.
    void (*pack_dynamic_panel)(const cpu_filters* filters, void* panel, cpu_spare_room* spare);
    void (*dynamic_gemm)(const cpu_dynamic_gemm_call* call);
    const cpu_block_kernels* blocks;

    /// A block's weights are i16, for an even number of taps.
    void (*pack_depthwise)(const cpu_filters* filters, void* block);
    /// Copies a patch of one line to i16 less the zero point. `to_step` is from pixel to pixel.
    void (*centre)(const cpu_patch* patch, int32_t zero_point, int16_t* to, size_t to_step);
    void (*depthwise)(const cpu_integer_depthwise_call* call);

    cpu_code_map* fixed_add;
    cpu_code_map* fixed_multiply;
    cpu_code_map* float_add;
    cpu_code_map* float_multiply;
    cpu_code_map* quantize;
    cpu_code_map* dequantize;
    cpu_code_map* lookup;

    /// Each channel's sum of codes, plus `start`.
    void (*sum)(const cpu_patch* patch, int32_t start, int32_t* sums);
    /// Each channel's largest code within the clamp. It writes only `channels` bytes.
    void (*largest)(const cpu_patch* patch, const cpu_codes* codes, uint8_t* y);
    void (*blend)(const cpu_blend_call* call);
};

#endif
