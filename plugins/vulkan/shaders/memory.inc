// The dialect's loads and stores. Each slot is a storage buffer, declared once for each type that
// it is seen as. A slot is a constant where it is used, so only its own case is left of a choice.

#define INPUT_VIEW(name, type, i) \
    layout(binding = i, std430) readonly buffer name##_block_##i { type at[]; } name##_##i;
// Without the decoration Aliased, a load through one view may pass a store through another.
#define ALIASED spirv_decorate(20)
#define OUTPUT_VIEW(name, type, i) \
    layout(binding = i, std430) ALIASED buffer name##_block_##i { type at[]; } name##_##i;
#define TEXEL_VIEW(name, first, i) layout(binding = first + i) uniform itextureBuffer name##_##i;
#define EACH_INPUT(VIEW, name, more) \
    VIEW(name, more, 0) VIEW(name, more, 1) VIEW(name, more, 2) \
    VIEW(name, more, 3) VIEW(name, more, 4) VIEW(name, more, 5)
#define OUTPUT_VIEWS(name, type) OUTPUT_VIEW(name, type, 6) OUTPUT_VIEW(name, type, 7)

#define READ_BUFFER(name, unused, i) if (slot == i) return name##_##i.at[index];
#define READ_TEXEL(name, lanes, i) if (slot == i) return texelFetch(name##_##i, index).lanes;
#define LOADER(function, type, name, texels, lanes)  \
    type function(int slot, int index) {             \
        if (device_fetches_texels) {                 \
            EACH_INPUT(READ_TEXEL, texels, lanes)    \
        } else {                                     \
            EACH_INPUT(READ_BUFFER, name, type)      \
        }                                            \
        if (slot == OUT0) return name##_6.at[index]; \
        return name##_7.at[index];                   \
    }
#define STORER(function, type, name)             \
    void function(int slot, int index, type x) { \
        if (slot == OUT0) {                      \
            name##_6.at[index] = x;              \
        } else {                                 \
            name##_7.at[index] = x;              \
        }                                        \
    }

EACH_INPUT(INPUT_VIEW, slot_words, int)
EACH_INPUT(INPUT_VIEW, slot_pairs, ivec2)
EACH_INPUT(INPUT_VIEW, slot_quads, ivec4)
EACH_INPUT(TEXEL_VIEW, word_texels, BINDING_WORD_TEXELS)
EACH_INPUT(TEXEL_VIEW, quad_texels, BINDING_QUAD_TEXELS)
OUTPUT_VIEWS(slot_words, int)
OUTPUT_VIEWS(slot_pairs, ivec2)
OUTPUT_VIEWS(slot_quads, ivec4)
LOADER(load_i32, int, slot_words, word_texels, x)
LOADER(load_slot_quad, ivec4, slot_quads, quad_texels, xyzw)
STORER(store_i32, int, slot_words)
STORER(store_slot_pair, ivec2, slot_pairs)
STORER(store_slot_quad, ivec4, slot_quads)

// Two words, at twice `index`.
ivec2 load_slot_pair(int slot, int index) {
    if (device_fetches_texels) {
        const ivec4 quad = load_slot_quad(slot, index >> 1);
        return mix(quad.xy, quad.zw, bvec2((index & 1) != 0));
    }
    EACH_INPUT(READ_BUFFER, slot_pairs, ivec2)
    if (slot == OUT0) return slot_pairs_6.at[index];
    return slot_pairs_7.at[index];
}

// Another work-item may be changing the rest of an output's word. So its parts are reached by
// their own types where the device has them, and otherwise atomically.
OUTPUT_VIEWS(slot_bytes, uint8_t)
OUTPUT_VIEWS(slot_shorts, uint16_t)

// Element `index` of those that have `size` bits.
#define OUTPUT_PART(i)                                                                  \
    int load_part_##i(int size, int index) {                                            \
        if (device_has_small_storage) {                                                 \
            if (size == 8) return int(uint(slot_bytes_##i.at[index]));                  \
            return int(uint(slot_shorts_##i.at[index]));                                \
        }                                                                               \
        return atomicOr(slot_words_##i.at[PART_WORD], 0) >> PART_SHIFT;                 \
    }                                                                                   \
    void store_part_##i(int size, int index, int x) {                                   \
        if (!device_has_small_storage) {                                                \
            atomicAnd(slot_words_##i.at[PART_WORD], ~(PART_MASK << PART_SHIFT));        \
            atomicOr(slot_words_##i.at[PART_WORD], (x & PART_MASK) << PART_SHIFT);      \
        } else if (size == 8) {                                                         \
            slot_bytes_##i.at[index] = uint8_t(uint(x));                                \
        } else {                                                                        \
            slot_shorts_##i.at[index] = uint16_t(uint(x));                              \
        }                                                                               \
    }
#define PART_WORD (index >> (size == 8 ? 2 : 1))
#define PART_SHIFT ((index * size) & 31)
#define PART_MASK ((1 << size) - 1)
OUTPUT_PART(6)
OUTPUT_PART(7)

int load_slot_part(int slot, int size, int index) {
    if (slot == OUT0) return load_part_6(size, index) & PART_MASK;
    if (slot == OUT1) return load_part_7(size, index) & PART_MASK;
    return (load_i32(slot, PART_WORD) >> PART_SHIFT) & PART_MASK;
}

void store_slot_part(int slot, int size, int index, int x) {
    if (slot == OUT0) {
        store_part_6(size, index, x);
    } else {
        store_part_7(size, index, x);
    }
}

#define load_u8(slot, index) load_slot_part(slot, 8, index)
#define load_u16(slot, index) load_slot_part(slot, 16, index)
#define store_u8(slot, index, x) store_slot_part(slot, 8, index, int(x))
#define store_u16(slot, index, x) store_slot_part(slot, 16, index, int(x))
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
#define store_i64(slot, index, x) store_slot_pair(slot, index, unpackInt2x32(long(x)))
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

ivec4 round_to_f16_bits(vec4 x) {
    const ivec4 size = float_bits(x) & F32_MAGNITUDE;
    const ivec4 normal = (size - (112 << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
    const ivec4 subnormal = ivec4(roundEven(bits_float(min(size, 113 << 23)) * 16777216.0f));
    const ivec4 number = pick(is_less(size, ivec4(113 << 23)), subnormal, min(normal, 0x7c00));
    return pick(is_nan(x), ivec4(0x7e00), number) | ((float_bits(x) >> 16) & 0x8000);
}

// To nearest, ties to even. Vulkan lets packHalf2x16() round in any way.
ivec2 narrow_to_f16(vec4 x) {
    if (device_rounds_f16) return ivec2(packHalf2x16(x.xy), packHalf2x16(x.zw));
    const ivec4 bits = round_to_f16_bits(x);
    return bits.xz | (bits.yw << 16);
}

#define load_f16(slot, index) widen_f16(ivec2(load_u16(slot, index), 0)).x
#define load_aligned_vec_f16(slot, index) widen_f16(load_slot_pair(slot, (index) >> 2))
#define store_f16(slot, index, x) store_u16(slot, index, narrow_to_f16(vec4(float(x)))[0] & 0xffff)
#define store_aligned_vec_f16(slot, index, v) store_slot_pair(slot, (index) >> 2, narrow_to_f16(v))

vec4 load_vec_f16(int slot, int index) {
    return widen_f16(ivec2(load_u16(slot, index) | (load_u16(slot, index + 1) << 16),
                           load_u16(slot, index + 2) | (load_u16(slot, index + 3) << 16)));
}

void store_vec_f16(int slot, int index, vec4 v) {
    const ivec2 words = narrow_to_f16(v);
    store_u16(slot, index, words.x & 0xffff);
    store_u16(slot, index + 1, (words.x >> 16) & 0xffff);
    store_u16(slot, index + 2, words.y & 0xffff);
    store_u16(slot, index + 3, (words.y >> 16) & 0xffff);
}
