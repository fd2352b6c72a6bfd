/// Maps: the kernels of elementwise ops, which all have one signature so that they can be chained.
#ifndef TENON_CPU_MAP_H
#define TENON_CPU_MAP_H

#include <tenon/ops/elementwise.h>
#include <tenon/ops/quantization.h>

#define CPU_MAP_MAX_INPUTS 3

typedef struct cpu_map_input {
    const void* data;
    ptrdiff_t stride;  ///< Bytes from one row to the next.
    bool repeats;      ///< Each row is one element, repeated.
} cpu_map_input;

/// `rows` rows of `count` elements. The output may be one of the inputs.
typedef struct cpu_map_tile {
    size_t rows;
    size_t count;
    cpu_map_input inputs[CPU_MAP_MAX_INPUTS];
    void* output;
    ptrdiff_t output_stride;
} cpu_map_tile;

/// A map reads only the fields that concern it.
typedef struct cpu_map_params {
    float alpha;  ///< An activation's; or the scale, with the zero point in `beta`.
    float beta;
    float low;  ///< The clamp of `clamp`, `multiply_add`, `quantize` and the binary maps.
    float high;
    int32_t kind;  ///< The rest are for the scalar maps, each of which serves many ops and types.
    tn_dtype from;
    tn_dtype to;
    int64_t integer_low;
    int64_t integer_high;
} cpu_map_params;

typedef void cpu_map(const cpu_map_tile* tile, const cpu_map_params* params);

/// The vectorised maps, nearly all on f32. An entry that is NULL is left to the scalar maps.
typedef struct cpu_map_kernels {
    cpu_map* unary[TN_UNARY_COS + 1];
    cpu_map* activation[TN_ACTIVATION_SWISH + 1];
    cpu_map* binary[TN_BINARY_SQUARED_DIFFERENCE + 1];
    cpu_map* compare[TN_COMPARE_GREATER_EQUAL + 1];
    cpu_map* to_f32[TN_U64 + 1];
    cpu_map* to_f16;
    cpu_map* to_u8;
    /// Between f32 and 16-bit codes with one scale. The clamp makes those signed or unsigned.
    cpu_map* quantize[TN_ROUNDING_FLOAT_EVEN + 1];
    cpu_map* dequantize_i16;
    cpu_map* dequantize_u16;
    cpu_map* i32_add;  ///< These two wrap, and take no clamp. Zero points are corrected with them.
    cpu_map* i32_sub;
    cpu_map* clamp;  ///< With infinite bounds, a copy.
    cpu_map* prelu;
    cpu_map* select;
    /// a * b + c, rounded twice as the two nodes are: lowered quantized ops depend on every bit.
    cpu_map* multiply_add;
} cpu_map_kernels;

/// Applies a map of one input to one row.
static inline void cpu_map_row(cpu_map* map, const cpu_map_params* params, size_t count,
                               const void* x, void* y) {
    const cpu_map_tile tile = {.rows = 1, .count = count, .inputs = {{.data = x}}, .output = y};
    map(&tile, params);
}

#endif
