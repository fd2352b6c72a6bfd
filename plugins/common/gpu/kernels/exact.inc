// Division and square root, rounded to nearest, for results that have to be those of the reference
// bit for bit. GPUs approximate both, so the approximation is corrected in integers. Operands and
// results that are zero, subnormal or not finite get the device's own answer.
#ifndef EXACT_INC
#define EXACT_INC

#if EXACT_DIVIDE_AND_SQRT
#define exact_divide(a, b) ((a) / (b))
#define exact_sqrt sqrt
#else

// A test puts worse ones here.
#ifndef rough_divide
#define rough_divide(a, b) ((a) / (b))
#define rough_sqrt sqrt
#endif

FUNCTION int exponent_of(float x) {
    return (float_bits(x) >> 23) & 0xff;
}

FUNCTION uint significand_of(float x) {
    return uint(float_bits(x) & 0x7fffff) | 0x800000u;
}

FUNCTION bool is_normal_exponent(int exponent) {
    return exponent > 0 && exponent < 255;
}

FUNCTION float exact_divide(float a, float b) {
    const uint divisor = significand_of(b);
    const int doubled = significand_of(a) < divisor ? 1 : 0;
    const uint dividend = significand_of(a) << doubled;
    const int exponent = exponent_of(a) - exponent_of(b) + 127 - doubled;
    if (!is_normal_exponent(exponent_of(a)) || !is_normal_exponent(exponent_of(b)) ||
        !is_normal_exponent(exponent)) {
        return a / b;
    }
    // The quotient is a few units off, so the remainder fits 32 bits although its terms do not.
    int quotient = int(rough_divide(float(dividend), float(divisor)) * 8388608.0f) - 8;
    const uint rest = (dividend << 23) - uint(quotient) * divisor;
    // No quotient of two floats lies halfway between two floats.
    quotient += int((2u * rest + divisor) / (2u * divisor));
    const int sign_bit = (float_bits(a) ^ float_bits(b)) & int(0x80000000u);
    return bits_float(sign_bit | (((exponent - 1) << 23) + quotient));
}

FUNCTION float exact_sqrt(float x) {
    if (!is_normal_exponent(exponent_of(x)) || x < 0.0f) return sqrt(x);
    const uint square = significand_of(x) << (1 - (exponent_of(x) & 1));
    // Newton's step from just below gives the root's floor, or an integer that it nearly reaches.
    uint root = uint(rough_sqrt(float(square) * 8388608.0f)) - 16u;
    root += ((square << 23) - root * root) / (2u * root);
    // The root rounds up if (root + 1/2)^2 is below the square.
    if (int((square << 23) - root * root) > int(root)) root++;
    return bits_float((((exponent_of(x) + 127) / 2 - 1) << 23) + int(root));
}

#endif
#endif
