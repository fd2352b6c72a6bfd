/// The end of a product's or depthwise convolution's tile: from sums to stored bytes.
#ifndef TENON_CPU_KERNELS_INTEGER_TILE_H
#define TENON_CPU_KERNELS_INTEGER_TILE_H

#include "kernels.h"

typedef struct tile_shape {
    size_t rows;
    size_t vectors;
    cpu_scaling scaling;
    bool paired;  ///< A row's lanes are in the order that `vpairs_accumulate` leaves.
} tile_shape;

CPU_INLINE vi32 scale_sums(cpu_scaling scaling, vi32 sums, const vscale* scale) {
    if (scaling == CPU_SCALING_FLOAT) return vi32_scale_float(sums, scale);
    if (scaling == CPU_SCALING_RECTIFIED) return vi32_scale_rectified(sums, scale);
    return vi32_scale_down(vi32_scale_up(sums, scale), scale);
}

/// Stores one of the `rows` that `bytes` holds. Without masked stores, it writes every column.
CPU_INLINE void store_row(uint8_t* y, vu8 bytes, size_t row, size_t rows, size_t columns) {
#ifdef VU8_MASKED_STORES
    if (columns < BYTES / rows) {
        vu8_store_masked(y, bytes, row, rows, columns);
        return;
    }
#else
    (void)columns;
#endif
    if (rows == 2) {
        vu8_store_half(y, bytes, row);
    } else {
        vu8_store_quarter(y, bytes, row);
    }
}

CPU_INLINE void store_scaled(tile_shape shape, vi32 sums[][2], const vscale* scales,
                             const vcodes* codes, size_t columns, uint8_t* y, size_t stride) {
    const size_t together = 4 / shape.vectors;
    UNROLLED for (size_t first = 0; first < shape.rows; first += together) {
        const size_t rows = cpu_min(together, shape.rows - first);
        vi32 values[4];
        UNROLLED for (size_t i = 0; i < 4; i++) {
            const size_t row = i / shape.vectors;
            const size_t v = i % shape.vectors;
            values[i] = row < rows ? scale_sums(shape.scaling, sums[first + row][v], &scales[v])
                                   : vi32_splat(0);
        }
        const vu8 bytes = encode(values, codes, shape.paired);
        UNROLLED for (size_t row = 0; row < rows; row++, y += stride) {
            store_row(y, bytes, row, together, columns);
        }
    }
}

/// Stores the first `columns` of each row.
CPU_INLINE void store_tile(tile_shape shape, vi32 sums[][2], const column_header* header,
                           const vcodes* codes, size_t columns, uint8_t* y, size_t y_stride) {
#ifdef VU8_MASKED_STORES
    store_scaled(shape, sums, header->scales, codes, columns, y, y_stride);
#else
    uint8_t spare[DOT_ROWS][COLUMNS];
    const bool whole = columns >= shape.vectors * LANES;
    uint8_t* to = whole ? y : (uint8_t*)spare;
    const size_t stride = whole ? y_stride : COLUMNS;
    store_scaled(shape, sums, header->scales, codes, columns, to, stride);
    if (whole) return;
    for (size_t row = 0; row < shape.rows; row++)
        copy_short(y + row * y_stride, spare[row], columns);
#endif
}

#endif
