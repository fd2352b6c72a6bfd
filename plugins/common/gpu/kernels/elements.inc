// Elements of a type that is a TYPE_ value. Only the branch of a constant type is compiled.
#ifndef ELEMENTS_INC
#define ELEMENTS_INC

FUNCTION bool is_float_type(int type) {
    return type == TYPE_F32 || type == TYPE_F16 || type == TYPE_BF16;
}

// To nearest, ties to even.
FUNCTION int to_bf16(float x) {
    const uint bits = uint(float_bits(x));
    if (is_nan(x)) return int(bits >> 16) | 0x40;
    return int((bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
}

FUNCTION float read_float(CONTEXT int slot, int type, int index) {
    if (type == TYPE_F32) return load_f32(slot, index);
    if (type == TYPE_F16) return load_f16(slot, index);
    return bits_float(load_u16(slot, index) << 16);
}

FUNCTION void write_float(CONTEXT int slot, int type, int index, float x) {
    if (type == TYPE_F32) {
        store_f32(slot, index, x);
    } else if (type == TYPE_F16) {
        store_f16(slot, index, x);
    } else {
        store_u16(slot, index, to_bf16(x));
    }
}

// Of an i64, the low half.
FUNCTION int read_int(CONTEXT int slot, int type, int index) {
    if (type == TYPE_I32) return load_i32(slot, index);
    if (type == TYPE_I64) return load_i32(slot, 2 * index);
    if (type == TYPE_I16) return (load_u16(slot, index) ^ 0x8000) - 0x8000;
    if (type == TYPE_I8) return (load_u8(slot, index) ^ 0x80) - 0x80;
    return load_u8(slot, index);
}

// It wraps.
FUNCTION void write_int(CONTEXT int slot, int type, int index, int x) {
    if (type == TYPE_I32) {
        store_i32(slot, index, x);
    } else if (type == TYPE_I64) {
        store_i32(slot, 2 * index, x);
        store_i32(slot, 2 * index + 1, x >> 31);
    } else if (type == TYPE_I16) {
        store_u16(slot, index, x);
    } else {
        store_u8(slot, index, x);
    }
}

// In a kernel with barriers, PoCL can turn such a loop into one that never ends, if only some
// work-items enter it. Wide vectors would take long to compile unrolled.
#if LANES == 4
#define EACH_LANE(i) UNROLL for (int i = 0; i < LANES; i++)
#else
#define EACH_LANE(i) for (int i = 0; i < LANES; i++)
#endif

// The first `count` lanes, which is at least 1; the rest are 0.
FUNCTION vec read_floats(CONTEXT int slot, int type, int index, int count) {
    if (count >= LANES && type == TYPE_F32) return load_vec(slot, index);
    if (count >= LANES && type == TYPE_F16) return load_vec_f16(slot, index);
    vec v = splat(0.0f);
    EACH_LANE(i) {
        if (i < count) v = with_lane(v, i, read_float(PASS slot, type, index + i));
    }
    return v;
}

FUNCTION void write_floats(CONTEXT int slot, int type, int index, int count, vec v) {
    if (count >= LANES && type == TYPE_F32) {
        store_vec(slot, index, v);
    } else if (count >= LANES && type == TYPE_F16) {
        store_vec_f16(slot, index, v);
    } else {
        EACH_LANE(i) {
            if (i < count) write_float(PASS slot, type, index + i, lane(v, i));
        }
    }
}

#define load_float(slot, type, index) read_float(PASS slot, type, index)
#define store_float(slot, type, index, x) write_float(PASS slot, type, index, x)
#define load_int(slot, type, index) read_int(PASS slot, type, index)
#define store_int(slot, type, index, x) write_int(PASS slot, type, index, x)
#define load_floats(slot, type, index, count) read_floats(PASS slot, type, index, count)
#define store_floats(slot, type, index, count, v) write_floats(PASS slot, type, index, count, v)

#if HAS_INT64
FUNCTION long read_long(CONTEXT int slot, int type, int index) {
    return type == TYPE_I64 ? load_i64(slot, index) : long(read_int(PASS slot, type, index));
}

FUNCTION void write_long(CONTEXT int slot, int type, int index, long x) {
    if (type == TYPE_I64) {
        store_i64(slot, index, x);
    } else {
        write_int(PASS slot, type, index, int(x));
    }
}

#define load_long(slot, type, index) read_long(PASS slot, type, index)
#define store_long(slot, type, index, x) write_long(PASS slot, type, index, x)
#endif

#endif
