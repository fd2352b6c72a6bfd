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

/// A key has the code above the complement of its channel, so that the largest key is the answer.
#define INDEX_BITS 23
#define INDEX_MASK ((1 << INDEX_BITS) - 1)

void CPU_KERNEL(q8_arg_max)(const cpu_patch* patch, int32_t* indices) {
    const cpu_patch own = *patch;
    const size_t last = (own.channels - 1) / LANES * LANES;
    // XOR with these flips the code and adds the index. It makes keys past the end negative.
    int32_t marks[2][LANES];
    for (size_t lane = 0; lane < LANES; lane++) {
        marks[0][lane] = own.flip << INDEX_BITS | (INDEX_MASK - (int32_t)lane);
        marks[1][lane] = last + lane < own.channels ? marks[0][lane] - (int32_t)last : INT32_MIN;
    }
    for (size_t i = 0; i < own.length; i++) {
        const uint8_t* x = own.x + i * own.pixel_step;
        vi32 best =
            vi32_xor(vi32_shift_left(vi32_load_u8(x + last), INDEX_BITS), vi32_load(marks[1]));
        vi32 mark = vi32_load(marks[0]);
        for (size_t channel = 0; channel < last; channel += LANES) {
            const vi32 code = vi32_shift_left(vi32_load_u8(x + channel), INDEX_BITS);
            best = vi32_max(best, vi32_xor(code, mark));
            mark = vi32_sub(mark, vi32_splat(VF32_LANES));
        }
        indices[i] = ~vi32_max_lanes(best) & INDEX_MASK;
    }
}
