// Elementwise ops on 8-bit tensors, a vector of bytes at a time.
#include "kernels.h"

typedef struct map_state {
    cpu_code_params params;
    vcodes output;
    vscale scales[3];
} map_state;

/// Computes `BYTES` elements. An op with one input ignores `b`.
typedef void map_step(const map_state* state, const uint8_t* a, const uint8_t* b, uint8_t* y);

typedef struct map_form {
    map_step* step;
    size_t input_count;
    size_t x_size;  ///< Of an element.
    size_t y_size;
    bool fixed;  ///< It needs `scales`.
} map_form;

/// An input that repeats, and the end of a row, go through `spare`.
CPU_INLINE void map_row(map_form form, const map_state* state, const cpu_map_tile* tile,
                        size_t row) {
    _Alignas(float) uint8_t spare[3][BYTES * sizeof(float)];
    const uint8_t* x[2] = {NULL, NULL};
    size_t steps[2] = {0, 0};
    UNROLLED for (size_t k = 0; k < form.input_count; k++) {
        x[k] = (const uint8_t*)tile->inputs[k].data + (ptrdiff_t)row * tile->inputs[k].stride;
        if (form.input_count == 2 && tile->inputs[k].repeats) {
            x[k] = memset(spare[k], *x[k], BYTES);
        } else {
            steps[k] = BYTES * form.x_size;
        }
    }
    uint8_t* y = (uint8_t*)tile->output + (ptrdiff_t)row * tile->output_stride;
    size_t left = tile->count;
    for (; left >= BYTES; left -= BYTES, y += BYTES * form.y_size) {
        form.step(state, x[0], x[1], y);
        UNROLLED for (size_t k = 0; k < form.input_count; k++) x[k] += steps[k];
    }
    if (!left) return;
    UNROLLED for (size_t k = 0; k < form.input_count; k++) {
        if (!steps[k]) continue;
        memset(spare[k], 0, BYTES * form.x_size);
        x[k] = memcpy(spare[k], x[k], left * form.x_size);
    }
    form.step(state, x[0], x[1], spare[2]);
    memcpy(y, spare[2], left * form.y_size);
}

CPU_INLINE void map_tile(map_form form, const cpu_map_tile* tile, const cpu_code_params* params) {
    map_state state;
    state.params = *params;
    state.output = vcodes_of(&params->codes[2]);
    for (size_t k = 0; form.fixed && k < 3; k++) {
        for (size_t lane = 0; lane < LANES; lane++) {
            vscale_set(&state.scales[k], CPU_SCALING_FIXED, lane, params->multipliers[k]);
        }
    }
    for (size_t row = 0; row < tile->rows; row++) map_row(form, &state, tile, row);
}

CPU_INLINE vi32 load_centred(const map_state* state, size_t input, const uint8_t* x) {
    const cpu_codes* codes = &state->params.codes[input];
    return vi32_sub(load_codes(x, codes->flip), vi32_splat(codes->zero_point));
}

CPU_INLINE vf32 load_real(const map_state* state, size_t input, const uint8_t* x) {
    return vf32_mul(vf32_from_i32(load_centred(state, input, x)),
                    vf32_splat(state->params.multipliers[input].real));
}

/// The output's steps in `x`. Those beyond the bound saturate either way.
CPU_INLINE vi32 steps_of(const map_state* state, vf32 x, tn_rounding rounding) {
    const vf32 bound = vf32_splat(1024);
    x = vf32_div(x, vf32_splat(state->params.multipliers[2].real));
    x = vf32_clamp(vf32_select(vf32_either_nan(x, x), vf32_zero(), x), vf32_neg(bound), bound);
    if (rounding == TN_ROUNDING_FLOAT_EVEN) return vi32_round(x);
    // Adding 1/2 itself would carry the float just below it up to 1.
    return vi32_truncate(vf32_add(x, vf32_with_sign(vf32_splat(0x1.fffffep-2F), x)));
}

typedef vi32 lane_function(const map_state* state, const uint8_t* a, const uint8_t* b);

CPU_INLINE void binary_step(lane_function* function, const map_state* state, const uint8_t* a,
                            const uint8_t* b, uint8_t* y) {
    vi32 values[4];
    UNROLLED for (size_t i = 0; i < 4; i++) {
        values[i] = function(state, a + i * LANES, b + i * LANES);
    }
    vu8_store(y, encode(values, &state->output, false));
}

/// Neither operand's multiplier is above 1/2, so they are not scaled up.
CPU_INLINE vi32 fixed_add(const map_state* state, const uint8_t* a, const uint8_t* b) {
    const vscale* scales = state->scales;
    const vi32 left = vi32_scale_down(vi32_shift_left(load_centred(state, 0, a), 20), &scales[0]);
    const vi32 right = vi32_scale_down(vi32_shift_left(load_centred(state, 1, b), 20), &scales[1]);
    const vi32 sum = state->params.sign > 0 ? vi32_add(left, right) : vi32_sub(left, right);
    return vi32_scale_down(vi32_scale_up(sum, &scales[2]), &scales[2]);
}

CPU_INLINE vi32 fixed_multiply(const map_state* state, const uint8_t* a, const uint8_t* b) {
    const vi32 product = vi32_mul(load_centred(state, 0, a), load_centred(state, 1, b));
    return vi32_scale_down(vi32_scale_up(product, &state->scales[2]), &state->scales[2]);
}

/// A difference has a negated second scale.
CPU_INLINE vi32 float_add(const map_state* state, const uint8_t* a, const uint8_t* b) {
    const vf32 sum = vf32_add(load_real(state, 0, a), load_real(state, 1, b));
    return steps_of(state, sum, TN_ROUNDING_FLOAT_EVEN);
}

CPU_INLINE vi32 float_multiply(const map_state* state, const uint8_t* a, const uint8_t* b) {
    const vf32 product = vf32_mul(load_real(state, 0, a), load_real(state, 1, b));
    return steps_of(state, product, TN_ROUNDING_FLOAT_EVEN);
}

#define DEFINE_BINARY(name, is_fixed)                                                       \
    CPU_INLINE void name##_step(const map_state* state, const uint8_t* a, const uint8_t* b, \
                                uint8_t* y) {                                               \
        binary_step(name, state, a, b, y);                                                  \
    }                                                                                       \
    void CPU_KERNEL(q8_##name)(const cpu_map_tile* tile, const cpu_code_params* params) {   \
        map_tile((map_form){name##_step, 2, 1, 1, is_fixed}, tile, params);                 \
    }

DEFINE_BINARY(fixed_add, true)
DEFINE_BINARY(fixed_multiply, true)
DEFINE_BINARY(float_add, false)
DEFINE_BINARY(float_multiply, false)

CPU_INLINE void quantize_step(const map_state* state, const uint8_t* a, const uint8_t* b,
                              uint8_t* y) {
    (void)b;
    vi32 values[4];
    UNROLLED for (size_t i = 0; i < 4; i++) {
        values[i] = steps_of(state, vf32_load((const float*)a + i * LANES), state->params.rounding);
    }
    vu8_store(y, encode(values, &state->output, false));
}

void CPU_KERNEL(q8_quantize)(const cpu_map_tile* tile, const cpu_code_params* params) {
    map_tile((map_form){quantize_step, 1, sizeof(float), 1}, tile, params);
}

CPU_INLINE void dequantize_step(const map_state* state, const uint8_t* a, const uint8_t* b,
                                uint8_t* y) {
    (void)b;
    UNROLLED for (size_t i = 0; i < 4; i++) {
        vf32_store((float*)y + i * LANES, load_real(state, 0, a + i * LANES));
    }
}

void CPU_KERNEL(q8_dequantize)(const cpu_map_tile* tile, const cpu_code_params* params) {
    map_tile((map_form){dequantize_step, 1, 1, sizeof(float)}, tile, params);
}

CPU_INLINE void lookup_step(const map_state* state, const uint8_t* a, const uint8_t* b,
                            uint8_t* y) {
    (void)b;
    const vu8 codes = vu8_xor(vu8_load(a), vu8_splat(state->params.codes[0].flip));
    vu8_store(y, vu8_lookup(state->params.table, codes));
}

void CPU_KERNEL(q8_lookup)(const cpu_map_tile* tile, const cpu_code_params* params) {
    map_tile((map_form){lookup_step, 1, 1, 1}, tile, params);
}
