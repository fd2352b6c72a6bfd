// A byte and a 16-bit rank of its index make a key of 24 bits, which a float holds exactly. So one
// maximum finds the value and breaks its ties.
#include "stream.h"

CPU_INLINE vf32 load(bool is_signed, const uint8_t* x) {
    return vf32_from_i32(is_signed ? vi32_load_i8((const int8_t*)x) : vi32_load_u8(x));
}

CPU_INLINE void find_extremes(const tn_arg_desc* desc, bool is_signed, size_t rows, size_t count,
                              const uint8_t* x, int32_t* y) {
    static const int32_t lanes[CPU_ARG_BYTES_MIN] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
    const vf32 weight = vf32_splat(desc->largest ? CPU_ARG_BYTES_MAX : -CPU_ARG_BYTES_MAX);
    const int32_t direction = desc->last ? 1 : -1;
    const vf32 sign = vf32_splat((float)direction);
    const vf32 first_ranks = vf32_mul(vf32_from_i32(vi32_load(lanes)), sign);
    const vf32 step = vf32_mul(vf32_splat(VF32_LANES), sign);
    // The last vector moves back to end with the row. Seeing an element twice does no harm.
    const size_t last = count - VF32_LANES;
    const vf32 last_ranks = vf32_fma(vf32_splat((float)last), sign, first_ranks);
    for (size_t row = 0; row < rows; row++, x += count) {
        vf32 best = vf32_fma(load(is_signed, x + last), weight, last_ranks);
        vf32 ranks = first_ranks;
        for (size_t i = 0; i < last; i += VF32_LANES) {
            best = vf32_at_least(best, vf32_fma(load(is_signed, x + i), weight, ranks));
            ranks = vf32_add(ranks, step);
        }
        y[row] = ((int32_t)vf32_max_lanes(best) * direction) & (CPU_ARG_BYTES_MAX - 1);
    }
}

void CPU_KERNEL(x8_arg_min_max)(const tn_arg_desc* desc, bool is_signed, size_t rows, size_t count,
                                const void* x, int32_t* y) {
    if (is_signed) {
        find_extremes(desc, true, rows, count, x, y);
    } else {
        find_extremes(desc, false, rows, count, x, y);
    }
}
