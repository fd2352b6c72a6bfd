// The circular functions and their inverses, on the terms of "math.inc".

#define MATH_HALF_PI 1.57079637f
#define MATH_HALF_PI_LOW -4.37113883e-8f

// 32 bits of 2 / pi, from `start` on. Bit 32 is the first behind the point.
uint math_bits_of_two_over_pi(int start) {
    const uint words[8] = uint[](0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u,
                                 0xdb629599u, 0x3c439041u, 0xfe5163abu);
    const int shift = start & 31;
    return (words[start >> 5] << shift) | ((words[(start >> 5) + 1] >> 1) >> (31 - shift));
}

// |x| is `quadrant` times pi / 2 plus the result, which lies within pi / 4. This is Payne and
// Hanek's reduction: of 2 / pi, only the 96 bits that reach the product's fraction are used.
float math_reduced_angle(float x, out int quadrant) {
    const int size = float_bits(x) & F32_MAGNITUDE;
    const uint significand = uint(size & 0x7fffff) | 0x800000u;
    const int start = max(size >> 23, 126) - 120;
    const uint middle = math_bits_of_two_over_pi(start + 32);
    uint carry;
    uint low = uaddCarry(significand * middle,
                         high_product(significand, math_bits_of_two_over_pi(start + 64)), carry);
    uint high = significand * math_bits_of_two_over_pi(start) + high_product(significand, middle);
    high += carry;
    quadrant = int((high + 0x20000000u) >> 30);

    // The signed 64-bit fraction, made positive and shifted up to its first bit.
    high = (high << 2) | (low >> 30);
    const uint flip = uint(int(high) >> 31);
    high ^= flip;
    low = (low << 2) ^ flip;
    const int shift = 31 - findMSB(high | 1u);
    const uint top = (high << shift) | ((low >> 1) >> (31 - shift));
    // 0xc90fdaa2 is pi / 2 times 2^31.
    const float angle = float(high_product(top, 0xc90fdaa2u)) * bits_float((96 - shift) << 23);

    const bool is_small = size < 0x3f490fdb;
    quadrant = pick(is_small, 0, quadrant);
    const float reduced = pick(is_small, abs(x), pick(flip == 0u, angle, -angle));
    return pick(size < F32_INFINITE, reduced, F32_NAN);
}

float math_quadrant_sine(float angle, int quadrant) {
    const float s = angle * angle;
    const float odd = (-0.000195172179f * s + 0.008332178f) * s - 0.166666552f;
    const float even = (2.44383591e-5f * s - 0.00138873665f) * s + 0.0416666456f;
    const float sine = angle + angle * s * odd;
    const float y = pick((quadrant & 1) == 0, sine, 1.0f + s * (even * s - 0.5f));
    return pick((quadrant & 2) == 0, y, -y);
}

// `y` is an odd function of |x|.
float math_odd(float y, float x) {
    return bits_float(float_bits(y) ^ (float_bits(x) & F32_SIGN));
}

float math_sin(float x) {
    int quadrant;
    const float angle = math_reduced_angle(x, quadrant);
    return math_odd(math_quadrant_sine(angle, quadrant), x);
}
ALSO_FOR_VECTORS(math_sin)

float math_cos(float x) {
    int quadrant;
    const float angle = math_reduced_angle(x, quadrant);
    return math_quadrant_sine(angle, quadrant + 1);
}
ALSO_FOR_VECTORS(math_cos)

float math_tan(float x) {
    int quadrant;
    const float angle = math_reduced_angle(x, quadrant);
    const float y = math_quadrant_sine(angle, quadrant) / math_quadrant_sine(angle, quadrant + 1);
    return math_odd(y, x);
}
ALSO_FOR_VECTORS(math_tan)

// The arcsine of `size` up to 0.5, and from there on half its arccosine.
float math_folded_asin(float size) {
    const float s = pick(size <= 0.5f, size * size, 0.5f - 0.5f * size);
    const float t = pick(size <= 0.5f, size, sqrt(s));
    const float p = ((0.0422185175f * s + 0.024147626f) * s + 0.045477096f) * s + 0.0749524161f;
    return t + t * s * (p * s + 0.166667536f);
}

// `count` times pi / 2, less `angle`.
float math_complement(float count, float angle) {
    precise float y = count * MATH_HALF_PI - (angle - count * MATH_HALF_PI_LOW);
    return y;
}

float math_asin(float x) {
    const float folded = math_folded_asin(abs(x));
    return math_odd(pick(abs(x) <= 0.5f, folded, math_complement(1.0f, 2.0f * folded)), x);
}
ALSO_FOR_VECTORS(math_asin)

float math_acos(float x) {
    const float folded = math_folded_asin(abs(x));
    const float outer = pick(x < 0.0f, math_complement(2.0f, 2.0f * folded), 2.0f * folded);
    return pick(abs(x) <= 0.5f, math_complement(1.0f, math_odd(folded, x)), outer);
}
ALSO_FOR_VECTORS(math_acos)

float math_atan2(float y, float x) {
    const float most = max(abs(x), abs(y));
    const float least = min(abs(x), abs(y));
    // A divisor above 2^126 is outside of what Vulkan specifies.
    const float scale = pick(most > 1e30f, 0.25f, 1.0f);
    precise float ratio = (least * scale) / (most * scale);
    const float t = pick(most == 0.0f, 0.0f, pick(least == most, 1.0f, ratio));
    const float s = t * t;
    float p = ((0.00297448458f * s - 0.0165807661f) * s + 0.0435528681f) * s - 0.0758052245f;
    p = (((p * s + 0.106789149f) * s - 0.142142028f) * s + 0.199941367f) * s - 0.333331674f;
    float angle = t + t * s * p;
    angle = pick(abs(y) > abs(x), math_complement(1.0f, angle), angle);
    angle = pick(float_bits(x) < 0, math_complement(2.0f, angle), angle);
    return pick(is_nan(x) || is_nan(y), F32_NAN, math_odd(angle, y));
}
ALSO_FOR_VECTOR_PAIRS(math_atan2)

float math_atan(float x) {
    return math_atan2(x, 1.0f);
}
ALSO_FOR_VECTORS(math_atan)
