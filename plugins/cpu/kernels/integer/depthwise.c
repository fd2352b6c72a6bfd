// One line of a depthwise convolution, two taps at a time.
#include "tile.h"

/// Pixels that share each load of the weights and multipliers.
#define TILE_PIXELS 4

CPU_INLINE void convolve_tile(size_t pixels, size_t tap_pairs,
                              const cpu_integer_depthwise_call* call, const column_header* header,
                              const vcodes* codes, size_t pixel, size_t channel) {
    vi32 sums[TILE_PIXELS][2];
    UNROLLED for (size_t i = 0; i < pixels; i++) {
        sums[i][0] = vi32_load(header->bias[0]);
        sums[i][1] = vi32_load(header->bias[1]);
    }
    const size_t step = call->x_step;
    const size_t offset = pixel * step + channel;
    for (size_t pair = 0; pair < tap_pairs; pair++) {
        const vpairs weights = vpairs_load((const int16_t*)(header + 1) + pair * 2 * COLUMNS);
        const int16_t* first = call->taps[2 * pair] + offset;
        const int16_t* second = call->taps[2 * pair + 1] + offset;
        UNROLLED for (size_t i = 0; i < pixels; i++) {
            vpairs_accumulate(sums[i], vi16_load(first + i * step), vi16_load(second + i * step),
                              weights);
        }
    }
    store_tile((tile_shape){pixels, 2, true}, sums, header, codes, call->channels - channel,
               call->y + pixel * call->y_stride + channel, call->y_stride);
}

CPU_INLINE void convolve_pixels(size_t pixels, const cpu_integer_depthwise_call* call,
                                const vcodes* codes, size_t pixel) {
    const size_t tap_pairs = call->tap_pairs;
    const char* block = call->blocks;
    for (size_t channel = 0; channel < call->channels; channel += COLUMNS) {
        convolve_tile(pixels, tap_pairs, call, (const column_header*)block, codes, pixel, channel);
        block +=
            cpu_round_up(sizeof(column_header) + tap_pairs * 2 * COLUMNS * sizeof(int16_t), 64);
    }
}

void CPU_KERNEL(q8_depthwise)(const cpu_integer_depthwise_call* call) {
    const vcodes codes = vcodes_of(&call->codes);
    size_t pixel = 0;
    for (; pixel + TILE_PIXELS <= call->pixels; pixel += TILE_PIXELS) {
        convolve_pixels(TILE_PIXELS, call, &codes, pixel);
    }
    if (pixel + 2 <= call->pixels) {
        convolve_pixels(2, call, &codes, pixel);
        pixel += 2;
    }
    if (pixel < call->pixels) convolve_pixels(1, call, &codes, pixel);
}
