// One line of a depthwise convolution, two taps at a time.
#include "tile.h"

/// Pixels that share each load of the weights and multipliers.
#define TILE_PIXELS 4
/// A line is done in stretches of this many, whose input stays in L1 from block to block.
#define STRETCH_PIXELS 32

typedef struct stretch {
    const column_header* block;
    size_t channel;
    size_t pixel;
    size_t end;
} stretch;

CPU_INLINE void convolve_tile(size_t pixels, cpu_scaling scaling,
                              const cpu_integer_depthwise_call* call, const vcodes* codes,
                              stretch at) {
    vi32 sums[TILE_PIXELS][2];
    UNROLLED for (size_t i = 0; i < pixels; i++) {
        sums[i][0] = vi32_load(at.block->bias[0]);
        sums[i][1] = vi32_load(at.block->bias[1]);
    }
    const size_t step = call->x_step;
    const size_t offset = at.pixel * step + at.channel;
    for (size_t pair = 0; pair < call->tap_pairs; pair++) {
        const vpairs weights = vpairs_load((const int16_t*)(at.block + 1) + pair * 2 * COLUMNS);
        const int16_t* first = call->taps[2 * pair] + offset;
        const int16_t* second = call->taps[2 * pair + 1] + offset;
        UNROLLED for (size_t i = 0; i < pixels; i++) {
            vpairs_accumulate(sums[i], vi16_load(first + i * step), vi16_load(second + i * step),
                              weights);
        }
    }
    store_tile((tile_shape){pixels, 2, scaling, true}, sums, at.block, codes,
               call->channels - at.channel, call->y + at.pixel * call->y_stride + at.channel,
               call->y_stride);
}

CPU_INLINE void convolve_stretch(cpu_scaling scaling, const cpu_integer_depthwise_call* call,
                                 const vcodes* codes, stretch at) {
    for (; at.pixel + TILE_PIXELS <= at.end; at.pixel += TILE_PIXELS) {
        convolve_tile(TILE_PIXELS, scaling, call, codes, at);
    }
    if (at.pixel + 2 <= at.end) {
        convolve_tile(2, scaling, call, codes, at);
        at.pixel += 2;
    }
    if (at.pixel < at.end) convolve_tile(1, scaling, call, codes, at);
}

void CPU_KERNEL(q8_depthwise)(const cpu_integer_depthwise_call* call) {
    const vcodes codes = vcodes_of(&call->codes);
    for (size_t pixel = 0; pixel < call->pixels; pixel += STRETCH_PIXELS) {
        stretch at = {call->blocks, 0, pixel, cpu_min(call->pixels, pixel + STRETCH_PIXELS)};
        for (; at.channel < call->channels; at.channel += COLUMNS) {
            if (at.block->scaling == CPU_SCALING_RECTIFIED) {
                convolve_stretch(CPU_SCALING_RECTIFIED, call, &codes, at);
            } else if (at.block->scaling == CPU_SCALING_FLOAT) {
                convolve_stretch(CPU_SCALING_FLOAT, call, &codes, at);
            } else {
                convolve_stretch(CPU_SCALING_FIXED, call, &codes, at);
            }
            at.block = (const void*)((const char*)at.block + call->block_bytes);
        }
    }
}
