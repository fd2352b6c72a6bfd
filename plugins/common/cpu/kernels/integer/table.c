#include "dynamic.h"

#define TEXT(value) LITERAL(value)
#define LITERAL(value) #value

_Static_assert(COLUMNS <= CPU_MAX_COLUMNS && BYTES <= CPU_INTEGER_OVERRUN, "vectors are too wide");

const cpu_integer_kernels CPU_KERNEL(cpu_integer_kernels) = {
    .gemm_name = "q8_gemm_" TEXT(DOT_ROWS) "x2v_" TEXT(CPU_LEVEL),
    .depthwise_name = "q8_depthwise_" TEXT(CPU_LEVEL),
    .columns = COLUMNS,
    .tile_rows = DOT_ROWS,
    .depth_multiple = DOT_DEPTH,
    .operand_size = sizeof(dot_operand),
    .header_bytes = sizeof(column_header),
    .products_per_cycle = DOT_PRODUCTS_PER_CYCLE,
    .pack_panel = CPU_KERNEL(q8_pack_panel),
    .gather = CPU_KERNEL(q8_gather),
    .gemm = CPU_KERNEL(q8_gemm),
    .dynamic_gemm_name = "q8_dynamic_gemm_" TEXT(CPU_LEVEL),
    .dynamic_header_bytes = sizeof(dynamic_header),
    .dynamic_tile_rows = DYNAMIC_ROWS,
    .weights_per_spare_byte = WEIGHTS_PER_SPARE_BYTE,
    .pack_dynamic_panel = CPU_KERNEL(q8_pack_dynamic_panel),
    .dynamic_gemm = CPU_KERNEL(q8_dynamic_gemm),
    .blocks = &CPU_KERNEL(cpu_block_kernels),
    .pack_depthwise = CPU_KERNEL(q8_pack_depthwise),
    .centre = CPU_KERNEL(q8_centre),
    .depthwise = CPU_KERNEL(q8_depthwise),
    .fixed_add = CPU_KERNEL(q8_fixed_add),
    .fixed_multiply = CPU_KERNEL(q8_fixed_multiply),
    .float_add = CPU_KERNEL(q8_float_add),
    .float_multiply = CPU_KERNEL(q8_float_multiply),
    .quantize = CPU_KERNEL(q8_quantize),
    .dequantize = CPU_KERNEL(q8_dequantize),
    .lookup = CPU_KERNEL(q8_lookup),
    .sum = CPU_KERNEL(q8_sum),
    .largest = CPU_KERNEL(q8_largest),
    .blend = CPU_KERNEL(q8_blend),
};
