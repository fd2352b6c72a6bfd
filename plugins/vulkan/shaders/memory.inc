// The dialect's loads and stores. Each slot is a storage buffer, declared once for each type that
// it is seen as. A slot is a constant where it is used, so only its own case is left of a choice.

#define INPUT_VIEW(name, type, i) \
    layout(binding = i, std430) readonly buffer name##_block_##i { type at[]; } name##_##i;
#define OUTPUT_VIEW(name, type, i) \
    layout(binding = i, std430) buffer name##_block_##i { type at[]; } name##_##i;
#define TEXEL_VIEW(name, first, i) layout(binding = first + i) uniform itextureBuffer name##_##i;
#define EACH_INPUT(VIEW, name, more) \
    VIEW(name, more, 0) VIEW(name, more, 1) VIEW(name, more, 2) \
    VIEW(name, more, 3) VIEW(name, more, 4) VIEW(name, more, 5)
#define OUTPUT_VIEWS(name, type) OUTPUT_VIEW(name, type, 6) OUTPUT_VIEW(name, type, 7)

#define READ_BUFFER(name, unused, i) case i: x = name##_##i.at[index]; break;
#define READ_TEXEL(name, lanes, i) case i: x = texelFetch(name##_##i, index).lanes; break;
#define LOADER(function, type, name, texels, lanes)         \
    type function(int slot, int index) {                    \
        type x;                                             \
        if (slot == OUT0) {                                 \
            x = name##_6.at[index];                         \
        } else if (slot == OUT1) {                          \
            x = name##_7.at[index];                         \
        } else if (device_fetches_texels) {                 \
            switch (slot) { EACH_INPUT(READ_TEXEL, texels, lanes) } \
        } else {                                            \
            switch (slot) { EACH_INPUT(READ_BUFFER, name, type) }   \
        }                                                   \
        return x;                                           \
    }
#define STORER(function, type, name, stored)     \
    void function(int slot, int index, type x) { \
        if (slot == OUT0) {                      \
            name##_6.at[index] = stored(x);      \
        } else {                                 \
            name##_7.at[index] = stored(x);      \
        }                                        \
    }

EACH_INPUT(INPUT_VIEW, slot_words, int)
EACH_INPUT(INPUT_VIEW, slot_quads, ivec4)
EACH_INPUT(TEXEL_VIEW, word_texels, BINDING_WORD_TEXELS)
EACH_INPUT(TEXEL_VIEW, quad_texels, BINDING_QUAD_TEXELS)
OUTPUT_VIEWS(slot_words, int)
OUTPUT_VIEWS(slot_quads, ivec4)
LOADER(load_i32, int, slot_words, word_texels, x)
LOADER(load_slot_quad, ivec4, slot_quads, quad_texels, xyzw)
STORER(store_i32, int, slot_words, int)
STORER(store_slot_quad, ivec4, slot_quads, ivec4)

// Two words, at twice `index`.
ivec2 load_slot_pair(int slot, int index) {
    const ivec4 quad = load_slot_quad(slot, index >> 1);
    return mix(quad.xy, quad.zw, bvec2((index & 1) != 0));
}

// Another work-item may be changing the rest of an output's word. So its parts are reached by
// their own types where the device has them, and otherwise atomically.
#if SMALL_STORAGE
OUTPUT_VIEWS(slot_bytes, uint8_t)
OUTPUT_VIEWS(slot_shorts, uint16_t)
STORER(store_slot_byte, uint, slot_bytes, uint8_t)
STORER(store_slot_short, uint, slot_shorts, uint16_t)
#define store_u8(slot, index, x) store_slot_byte(slot, index, uint(x))
#define store_u16(slot, index, x) store_slot_short(slot, index, uint(x))
#define output_byte(i, index) int(uint(slot_bytes_##i.at[index]))
#define output_short(i, index) int(uint(slot_shorts_##i.at[index]))
#else
void store_slot_bits(int slot, int word, int shift, int mask, int x) {
    if (slot == OUT0) {
        atomicAnd(slot_words_6.at[word], ~(mask << shift));
        atomicOr(slot_words_6.at[word], (x & mask) << shift);
    } else {
        atomicAnd(slot_words_7.at[word], ~(mask << shift));
        atomicOr(slot_words_7.at[word], (x & mask) << shift);
    }
}

void store_u8(int slot, int index, int x) {
    store_slot_bits(slot, index >> 2, (index & 3) * 8, 0xff, x);
}

void store_u16(int slot, int index, int x) {
    store_slot_bits(slot, index >> 1, (index & 1) * 16, 0xffff, x);
}

#define output_byte(i, index) (atomicOr(slot_words_##i.at[index >> 2], 0) >> (index & 3) * 8)
#define output_short(i, index) (atomicOr(slot_words_##i.at[index >> 1], 0) >> (index & 1) * 16)
#endif

int load_u8(int slot, int index) {
    return 0xff & (slot == OUT0   ? output_byte(6, index)
                   : slot == OUT1 ? output_byte(7, index)
                                  : load_i32(slot, index >> 2) >> (index & 3) * 8);
}

int load_u16(int slot, int index) {
    return 0xffff & (slot == OUT0   ? output_short(6, index)
                     : slot == OUT1 ? output_short(7, index)
                                    : load_i32(slot, index >> 1) >> (index & 1) * 16);
}

#define load_int4(slot, index) load_slot_quad(slot, (index) >> 2)
#define store_int4(slot, index, v) store_slot_quad(slot, (index) >> 2, v)

ivec4 load_ivec(int slot, int index) {
    return ivec4(load_i32(slot, index), load_i32(slot, index + 1), load_i32(slot, index + 2),
                 load_i32(slot, index + 3));
}

void store_ivec(int slot, int index, ivec4 v) {
    store_i32(slot, index, v.x);
    store_i32(slot, index + 1, v.y);
    store_i32(slot, index + 2, v.z);
    store_i32(slot, index + 3, v.w);
}

#define load_f32(slot, index) bits_float(load_i32(slot, index))
#define load_vec(slot, index) bits_float(load_ivec(slot, index))
#define load_float4(slot, index) bits_float(load_int4(slot, index))
#define load_aligned_vec load_float4
#define load_aligned_ivec load_int4
#define store_f32(slot, index, x) store_i32(slot, index, float_bits(float(x)))
#define store_vec(slot, index, v) store_ivec(slot, index, float_bits(v))
#define store_float4(slot, index, v) store_int4(slot, index, float_bits(v))
#define store_aligned_vec store_float4
#define store_aligned_ivec store_int4

#if HAS_INT64
#define load_i64(slot, index) packInt2x32(load_slot_pair(slot, index))

void store_i64(int slot, int index, long x) {
    store_i32(slot, 2 * index, int(x));
    store_i32(slot, 2 * index + 1, int(x >> 32));
}
#endif

// Four f16, packed in two words.
vec4 widen_f16(ivec2 words) {
    vec4 x = vec4(unpackHalf2x16(uint(words.x)), unpackHalf2x16(uint(words.y)));
    if (device_flushes_f16) {
        const ivec4 top = words.xxyy << ivec4(16, 0, 16, 0);
        const ivec4 size = (top >> 16) & 0x7fff;
        const ivec4 subnormal = float_bits(vec4(size) * 5.9604645e-8f) | (top & F32_SIGN);
        x = pick(is_less(size, ivec4(0x400)), bits_float(subnormal), x);
    }
    return x;
}

// To nearest, ties to even. packHalf2x16() may round in any way.
ivec4 narrow_to_f16(vec4 x) {
    const ivec4 size = float_bits(x) & F32_MAGNITUDE;
    const ivec4 normal = (size - (112 << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
    const ivec4 subnormal = ivec4(roundEven(bits_float(min(size, 113 << 23)) * 16777216.0f));
    const ivec4 number = pick(is_less(size, ivec4(113 << 23)), subnormal, min(normal, 0x7c00));
    return pick(is_nan(x), ivec4(0x7e00), number) | ((float_bits(x) >> 16) & 0x8000);
}

#define load_f16(slot, index) widen_f16(ivec2(load_u16(slot, index), 0)).x
#define load_aligned_vec_f16(slot, index) widen_f16(load_slot_pair(slot, (index) >> 2))
#define store_f16(slot, index, x) store_u16(slot, index, narrow_to_f16(vec4(float(x)))[0])

vec4 load_vec_f16(int slot, int index) {
    return widen_f16(ivec2(load_u16(slot, index) | (load_u16(slot, index + 1) << 16),
                           load_u16(slot, index + 2) | (load_u16(slot, index + 3) << 16)));
}

void store_vec_f16(int slot, int index, vec4 v) {
    const ivec4 bits = narrow_to_f16(v);
    store_u16(slot, index, bits.x);
    store_u16(slot, index + 1, bits.y);
    store_u16(slot, index + 2, bits.z);
    store_u16(slot, index + 3, bits.w);
}

void store_aligned_vec_f16(int slot, int index, vec4 v) {
    const ivec4 bits = narrow_to_f16(v);
    store_i32(slot, index >> 1, bits.x | (bits.y << 16));
    store_i32(slot, (index >> 1) + 1, bits.z | (bits.w << 16));
}
