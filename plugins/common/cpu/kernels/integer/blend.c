// Bilinear resizing of 8-bit pixels. The two input lines are weighted first, which the order of
// the reference's products allows, so that an upscaling does that once for many outputs.
#include "kernels.h"

CPU_INLINE vf32 load_raw(const uint8_t* from, int32_t flip) {
    return vf32_from_i32(vi32_sub(load_codes(from, flip), vi32_splat(flip)));
}

/// In fixed point, the lines' sum is exact in f32, and is kept as an integer.
CPU_INLINE void weigh_lines(cpu_blending blending, const cpu_blend_call* call) {
    const float whole = blending == CPU_BLENDING_FIXED ? 1024 : 1;
    const vf32 upper = vf32_splat(whole - call->fraction);
    const vf32 lower = vf32_splat(call->fraction);
    for (size_t i = 0; i < call->x_pixels * call->channels; i += LANES) {
        const vf32 top = vf32_mul(load_raw(call->top + i, call->flip), upper);
        const vf32 bottom = vf32_mul(load_raw(call->bottom + i, call->flip), lower);
        if (blending == CPU_BLENDING_FIXED) {
            vf32_store(call->scratch[0] + i, vf32_from_bits(vi32_round(vf32_add(top, bottom))));
        } else {
            vf32_store(call->scratch[0] + i, top);
            vf32_store(call->scratch[1] + i, bottom);
        }
    }
}

CPU_INLINE vi32 blend_lanes(cpu_blending blending, const cpu_blend_call* call, size_t first,
                            size_t second, float fraction) {
    const vf32 top_left = vf32_load(call->scratch[0] + first);
    const vf32 top_right = vf32_load(call->scratch[0] + second);
    if (blending == CPU_BLENDING_FIXED) {
        const vi32 left = vf32_bits(top_left);
        const vi32 rise =
            vi32_mul(vi32_sub(vf32_bits(top_right), left), vi32_splat((int32_t)fraction));
        const vi32 sum = vi32_add(vi32_shift_left(left, 10), rise);
        const vi32 half = vi32_add(vi32_splat(1 << 19), vi32_shift_right(sum, 31));
        return vi32_shift_right(vi32_add(sum, half), 20);
    }
    const vf32 left = vf32_splat(1 - fraction);
    const vf32 right = vf32_splat(fraction);
    vf32 sum = vf32_mul(top_left, left);
    sum = vf32_add(sum, vf32_mul(vf32_load(call->scratch[1] + first), left));
    sum = vf32_add(sum, vf32_mul(top_right, right));
    sum = vf32_add(sum, vf32_mul(vf32_load(call->scratch[1] + second), right));
    if (blending == CPU_BLENDING_EVEN) return vi32_round(sum);
    return vi32_truncate(vf32_add(sum, vf32_splat(0.5F)));
}

CPU_INLINE void blend_line(cpu_blending blending, const cpu_blend_call* call) {
    weigh_lines(blending, call);
    const size_t channels = call->channels;
    const vcodes codes = vcodes_of(&(cpu_codes){call->flip, call->flip, 0, UINT8_MAX});
    for (size_t pixel = 0; pixel < call->pixels; pixel++) {
        const cpu_code_tap tap = call->taps[pixel];
        for (size_t channel = 0; channel < channels; channel += BYTES) {
            vi32 values[4];
            UNROLLED for (size_t i = 0; i < 4; i++) {
                const size_t at = channel + i * LANES;
                values[i] = at < channels ? blend_lanes(blending, call, tap.first * channels + at,
                                                        tap.second * channels + at, tap.fraction)
                                          : vi32_splat(0);
            }
            // What this writes of later pixels, they overwrite.
            store_first_bytes(call->y + pixel * channels + channel, encode(values, &codes, false),
                              (call->pixels - pixel) * channels - channel);
        }
    }
}

void CPU_KERNEL(q8_blend)(const cpu_blend_call* call) {
    const cpu_blend_call own = *call;
    switch (own.blending) {
        case CPU_BLENDING_FIXED: blend_line(CPU_BLENDING_FIXED, &own); break;
        case CPU_BLENDING_HALF_UP: blend_line(CPU_BLENDING_HALF_UP, &own); break;
        case CPU_BLENDING_EVEN: blend_line(CPU_BLENDING_EVEN, &own); break;
    }
}
