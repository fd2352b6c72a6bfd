// Data of any type, as units that are moved unchanged.
#ifndef UNITS_INC
#define UNITS_INC
#include "units.h"

FUNCTION int load_unit(CONTEXT int slot, int bytes, int index) {
    if (bytes == 4) return load_i32(slot, index);
    return bytes == 2 ? load_u16(slot, index) : load_u8(slot, index);
}

FUNCTION void store_unit(CONTEXT int slot, int bytes, int index, int value) {
    if (bytes == 4) {
        store_i32(slot, index, value);
    } else if (bytes == 2) {
        store_u16(slot, index, value);
    } else {
        store_u8(slot, index, value);
    }
}

// From IN0, where they are `stride` apart, to OUT0: `count` units, but no more than LANES.
FUNCTION void copy_units(CONTEXT int from, int stride, int to, int count) {
    if (UNITS_ALIGNED != 0) {
        store_aligned_ivec(OUT0, to, load_aligned_ivec(IN0, from));
    } else if (UNIT_BYTES == 4 && stride == 1 && count >= LANES) {
        store_ivec(OUT0, to, load_ivec(IN0, from));
    } else if (LANES == 4) {
        // All loads are under way before the first is waited for.
        ivec values = isplat(0);
        UNROLL for (int i = 0; i < LANES; i++) {
            const int index = from + min(i, count - 1) * stride;
            values = with_ilane(values, i, load_unit(PASS IN0, UNIT_BYTES, index));
        }
        UNROLL for (int i = 0; i < LANES; i++) {
            if (i < count) store_unit(PASS OUT0, UNIT_BYTES, to + i, ilane(values, i));
        }
    } else {
        const int end = min(count, LANES);
        for (int i = 0; i < end; i++) {
            const int value = load_unit(PASS IN0, UNIT_BYTES, from + i * stride);
            store_unit(PASS OUT0, UNIT_BYTES, to + i, value);
        }
    }
}

#endif
