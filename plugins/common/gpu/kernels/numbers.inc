// Single numbers of any type, in an int4: `x` has a float's bits or an integer's low half, and `y`
// the high half of an i64. So devices without 64-bit integers run these kernels too.
#ifndef NUMBERS_INC
#define NUMBERS_INC
#include "elements.inc"
#include "operations.h"

FUNCTION int4 load_number(CONTEXT int slot, int type, int index) {
    if (is_float_type(type)) return imake4(float_bits(load_float(slot, type, index)), 0, 0, 0);
    const int high = type == TYPE_I64 ? load_i32(slot, 2 * index + 1) : 0;
    return imake4(load_int(slot, type, index), high, 0, 0);
}

FUNCTION void store_number(CONTEXT int slot, int type, int index, int4 number) {
    if (is_float_type(type)) {
        store_float(slot, type, index, bits_float(number.x));
    } else if (type == TYPE_I64) {
        store_i32(slot, 2 * index, number.x);
        store_i32(slot, 2 * index + 1, number.y);
    } else {
        store_int(slot, type, index, type == TYPE_BOOL && number.x != 0 ? 1 : number.x);
    }
}

FUNCTION bool is_integer_less(int type, int4 a, int4 b) {
    if (type != TYPE_I64) return a.x < b.x;
    return a.y < b.y || (a.y == b.y && uint(a.x) < uint(b.x));
}

FUNCTION float combine_floats(int operation, float a, float b) {
    if (operation == OPERATION_ADD) return a + b;
    if (operation == OPERATION_SUB) return a - b;
    if (operation == OPERATION_MUL) return a * b;
    const bool first = operation == OPERATION_MAX ? is_less(b, a) : is_less(a, b);
    return first || is_nan(a) ? a : b;
}

// It wraps.
FUNCTION int4 combine_integers(int operation, int type, int4 a, int4 b) {
    if (operation == OPERATION_MAX) return is_integer_less(type, a, b) ? b : a;
    if (operation == OPERATION_MIN) return is_integer_less(type, b, a) ? b : a;
    uint low = uint(a.x) + uint(b.x);
    uint high = uint(a.y) + uint(b.y) + (low < uint(a.x) ? 1u : 0u);
    if (operation == OPERATION_SUB) {
        low = uint(a.x) - uint(b.x);
        high = uint(a.y) - uint(b.y) - (uint(a.x) < uint(b.x) ? 1u : 0u);
    } else if (operation == OPERATION_MUL) {
        low = uint(a.x) * uint(b.x);
        high = high_product(uint(a.x), uint(b.x)) + uint(a.x) * uint(b.y) + uint(a.y) * uint(b.x);
    }
    return imake4(int(low), int(high), 0, 0);
}

FUNCTION int4 combine_numbers(int operation, int type, int4 a, int4 b) {
    if (!is_float_type(type)) return combine_integers(operation, type, a, b);
    return imake4(float_bits(combine_floats(operation, bits_float(a.x), bits_float(b.x))), 0, 0, 0);
}

#endif
