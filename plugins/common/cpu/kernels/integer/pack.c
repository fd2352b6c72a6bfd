// Weights in the order in which the product and the depthwise convolution read them.
#include "kernels.h"

static void set_column(column_header* header, size_t position, const cpu_filters* filters,
                       const cpu_column* column) {
    header->scaling = filters->scaling;
    header->bias[position / LANES][position % LANES] = column->bias;
    vscale_set(&header->scales[position / LANES], filters->scaling, position % LANES,
               column->multiplier);
}

/// Writes one column's weights as bytes: codes if they are to be widened, and otherwise
/// signed. A step holds `DOT_DEPTH` neighbours of each column in turn.
static void pack_bytes(const cpu_filters* filters, size_t column, uint8_t padding, uint8_t* to) {
    const uint8_t* from = filters->weights + column * filters->column_stride;
    const uint8_t flip = filters->flip ^ (DOT_WIDE ? 0 : 0x80);
    const size_t depth = filters->depth;
    const size_t stride = filters->depth_stride;
    size_t k = 0;
    for (; stride == 1 && k + DOT_DEPTH <= depth; k += DOT_DEPTH) {
        uint64_t step = 0;
        memcpy(&step, from + k, DOT_DEPTH);
        step ^= flip * UINT64_C(0x0101010101010101);
        memcpy(to + k * COLUMNS, &step, DOT_DEPTH);
    }
    for (; k < cpu_round_up(depth, DOT_DEPTH); k++) {
        to[k / DOT_DEPTH * DOT_DEPTH * COLUMNS + k % DOT_DEPTH] =
            k < depth ? from[k * stride] ^ flip : padding;
    }
}

static int32_t weight_at(const cpu_filters* filters, size_t column, size_t k) {
    const uint8_t byte =
        filters->weights[column * filters->column_stride + k * filters->depth_stride];
    return byte ^ filters->flip;
}

#if DOT_WIDE

static void pack_column(const cpu_filters* filters, size_t column, column_header* header) {
    const int32_t zero_point = filters->columns[column].zero_point;
    for (size_t k = 0; k < DOT_DEPTH; k++) {
        header->zero_points.codes[column * DOT_DEPTH + k] = (int16_t)zero_point;
    }
    if (!filters->widened) {
        pack_bytes(filters, column, (uint8_t)zero_point,
                   (uint8_t*)(header + 1) + column * DOT_DEPTH);
        return;
    }
    int16_t* to = (int16_t*)(header + 1) + column * DOT_DEPTH;
    for (size_t k = 0; k < filters->depth; k++) {
        to[k / DOT_DEPTH * DOT_DEPTH * COLUMNS + k % DOT_DEPTH] =
            (int16_t)(weight_at(filters, column, k) - zero_point);
    }
}

#else

/// With operands a and w, whose zeros are za and zw, the sum of (a - za) * (w - zw) is that of
/// a * w, less za times the sum of w, less zw times the row's sum of a - za.
static void pack_column(const cpu_filters* filters, size_t column, column_header* header) {
    pack_bytes(filters, column, 0, (uint8_t*)(header + 1) + column * DOT_DEPTH);
    // Nothing may be read past the weights, so only whole vectors are summed as such.
    size_t k = filters->depth_stride == 1 ? filters->depth / BYTES * BYTES : 0;
    const uint8_t* weights = filters->weights + column * filters->column_stride;
    uint32_t sum = k ? sum_bytes(weights, k, filters->flip) : 0;
    for (; k < filters->depth; k++) sum += (uint32_t)weight_at(filters, column, k);
    sum -= 128 * (uint32_t)filters->depth;
    int32_t* bias = &header->bias[column / LANES][column % LANES];
    *bias = (int32_t)((uint32_t)*bias - sum * (uint32_t)(filters->x_zero_point - DOT_FLIP));
    header->zero_points.negated[column / LANES][column % LANES] =
        128 - filters->columns[column].zero_point;
}

#endif

void CPU_KERNEL(q8_pack_panel)(const cpu_filters* filters, void* panel) {
    for (size_t column = 0; column < filters->count; column++) {
        set_column(panel, column, filters, &filters->columns[column]);
        pack_column(filters, column, panel);
    }
}

void CPU_KERNEL(q8_pack_depthwise)(const cpu_filters* filters, void* block) {
    int16_t* weights = (int16_t*)((column_header*)block + 1);
    for (size_t lane = 0; lane < filters->count * filters->repeats; lane++) {
        const size_t channel = lane % filters->count;
        // In paired order, the two vectors take four channels each in turn.
        const size_t position = lane / 4 % 2 * LANES + lane / 8 * 4 + lane % 4;
        const cpu_column* column = &filters->columns[channel];
        set_column(block, position, filters, column);
        for (size_t tap = 0; tap < filters->depth; tap++) {
            weights[(tap / 2 * COLUMNS + position) * 2 + tap % 2] =
                (int16_t)(weight_at(filters, channel, tap) - column->zero_point);
        }
    }
}
