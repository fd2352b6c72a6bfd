// Vectors of codes in memory. Bytes travel in words where they can: a GPU moves a word as fast as a
// byte, and may have to store a single byte with atomics.
#ifndef CODES_INC
#define CODES_INC
#include "codes.h"
#include "elements.inc"

// For the `end` of a load: the index is a multiple of the elements that are loaded.
#define ALIGNED 0

// The four bytes from `index` on, of `end` in all. Those past the end have any value.
FUNCTION int load_four_bytes(CONTEXT int slot, int index, int end) {
    const int first = load_i32(slot, index >> 2);
    if (end == ALIGNED) return first;
    const uint second = uint(load_i32(slot, min((index >> 2) + 1, (end - 1) >> 2)));
    const int shift = (index & 3) * 8;
    return int((uint(first) >> shift) | (second << 1 << (31 - shift)));
}

FUNCTION ivec load_each_code(CONTEXT int slot, int type, int index, int end) {
    ivec codes = isplat(0);
#if LANES > 4
    // Only a tensor's last vector gets here, so a short loop is better than a fast one.
    for (int i = 0; i < LANES && (end == ALIGNED || index + i < end); i++) {
        codes = with_ilane(codes, i, load_int(slot, type, index + i));
    }
#else
    UNROLL for (int i = 0; i < LANES; i++) {
        const int at = end == ALIGNED ? index + i : min(index + i, end - 1);
        codes = with_ilane(codes, i, load_int(slot, type, at));
    }
#endif
    return codes;
}

FUNCTION ivec load_bytes(CONTEXT int slot, int index, int end) {
#if LANES > 4
    if (end == ALIGNED || index <= end - LANES) return load_ivec_u8(slot, index);
    return load_each_code(PASS slot, TYPE_U8, index, end);
#else
    return (isplat(load_four_bytes(PASS slot, index, end)) >> imake4(0, 8, 16, 24)) & 0xff;
#endif
}

// The elements from `index` on, of `end` in all. Lanes past the end have any value.
FUNCTION ivec load_codes(CONTEXT int slot, int type, int index, int end) {
    if (type == TYPE_U8 || type == TYPE_I8) {
        const int flip = type == TYPE_I8 ? 0x80 : 0;
        return (load_bytes(PASS slot, index, end) ^ flip) - flip;
    }
    if (type == TYPE_I32 && end == ALIGNED) return load_aligned_ivec(slot, index);
    return load_each_code(PASS slot, type, index, end);
}

FUNCTION void store_bytes(CONTEXT int slot, int index, ivec codes) {
#if LANES > 4
    store_ivec_u8(slot, index, codes);
#else
    const ivec placed = (codes & 0xff) << imake4(0, 8, 16, 24);
    store_i32(slot, index >> 2, placed.x | placed.y | placed.z | placed.w);
#endif
}

// Stores the first `count` lanes. `whole` promises that these are all, at a multiple of LANES.
FUNCTION void store_codes(CONTEXT int slot, int type, int index, int count, bool whole,
                          ivec codes) {
    const bool is_byte = type == TYPE_U8 || type == TYPE_I8;
    if (is_byte && (whole || (count >= LANES && (LANES > 4 || (index & 3) == 0)))) {
        store_bytes(PASS slot, index, codes);
#if LANES == 4
    } else if (type == TYPE_I32 && whole) {
        store_int4(slot, index, codes);
#endif
    } else if (type == TYPE_I32 && (whole || count >= LANES)) {
        store_ivec(slot, index, codes);
    } else {
        for (int i = 0; i < LANES && i < count; i++) {
            store_int(slot, type, index + i, ilane(codes, i));
        }
    }
}

#ifndef dot_i16
// Lane by lane, the dot product of two signed halves.
FUNCTION ivec dot_i16(ivec a, ivec b) {
    return (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
}
#endif

#endif
