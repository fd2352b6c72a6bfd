// Sums and maxima of 8-bit pixels.
#include "kernels.h"

void CPU_KERNEL(q8_sum)(const cpu_patch* patch, int32_t start, int32_t* sums) {
    const cpu_patch own = *patch;
    for (size_t channel = 0; channel < own.channels; channel += COLUMNS) {
        vi32 low = vi32_splat(start);
        vi32 high = low;
        for (size_t line = 0; line < own.lines; line++) {
            for (size_t i = 0; i < own.length; i++) {
                const uint8_t* x = own.x + line * own.line_step + i * own.pixel_step + channel;
                low = vi32_add(low, load_codes(x, own.flip));
                high = vi32_add(high, load_codes(x + LANES, own.flip));
            }
        }
        vi32_store(sums + channel, low);
        if (channel + LANES < own.channels) vi32_store(sums + channel + LANES, high);
    }
}

void CPU_KERNEL(q8_largest)(const cpu_patch* patch, const cpu_codes* codes, uint8_t* y) {
    const cpu_patch own = *patch;
    const vcodes output = vcodes_of(codes);
    for (size_t channel = 0; channel < own.channels; channel += BYTES) {
        vu8 largest = vu8_splat(0);
        for (size_t line = 0; line < own.lines; line++) {
            for (size_t i = 0; i < own.length; i++) {
                const uint8_t* x = own.x + line * own.line_step + i * own.pixel_step + channel;
                largest = vu8_max(largest, vu8_xor(vu8_load(x), output.flip));
            }
        }
        store_first_bytes(y + channel, clamped_bytes(largest, &output), own.channels - channel);
    }
}
