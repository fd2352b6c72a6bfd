// Exponentials, logarithms and powers. Vulkan bounds the error of GLSL's own only loosely, and
// leaves their special values undefined. These rely on + and * alone being rounded correctly, with
// or without contraction. The polynomials are minimax fits, each within 2^-25 on its range.
//
// What a fused chain may hold is written for vectors and without branches, which keeps shaders
// small. The rest is written for scalars.

#define ALSO_FOR_SCALARS(name) float name(float x) { return name(vec4(x)).x; }
#define ALSO_FOR_VECTORS(name) \
    vec4 name(vec4 v) { return vec4(name(v.x), name(v.y), name(v.z), name(v.w)); }
#define ALSO_FOR_VECTOR_PAIRS(name)                                                  \
    vec4 name(vec4 a, vec4 b) {                                                      \
        return vec4(name(a.x, b.x), name(a.y, b.y), name(a.z, b.z), name(a.w, b.w)); \
    }

#define MATH_LOG2_E 1.44269504f
// The high part has 9 bits, so its product with an exponent is exact.
#define MATH_LN2_HIGH 0.693359375f
#define MATH_LN2_LOW -2.12194440e-4f

vec4 math_copysign(vec4 x, vec4 from) {
    return bits_float((float_bits(x) & F32_MAGNITUDE) | (float_bits(from) & F32_SIGN));
}

float math_copysign(float x, float from) {
    return math_copysign(vec4(x), vec4(from)).x;
}

// `y` where x is positive and finite, and otherwise what C gives for a root or a logarithm.
vec4 math_for_positive(vec4 x, vec4 y, vec4 at_zero, float at_infinity) {
    const ivec4 bits = float_bits(x);
    y = pick(is_equal(bits, ivec4(F32_INFINITE)), vec4(at_infinity), y);
    y = pick(is_less(uvec4(F32_INFINITE), uvec4(bits)), vec4(F32_NAN), y);
    return pick(is_equal(bits & F32_MAGNITUDE, ivec4(0)), at_zero, y);
}

// A subnormal times 2^150, by its bits, since arithmetic may take it for 0. Others are unchanged.
vec4 math_normalised(vec4 x, out bvec4 was_subnormal) {
    was_subnormal = is_less(float_bits(x), ivec4(0x800000));
    return pick(was_subnormal, 2.0f * vec4(float_bits(x)), x);
}

vec4 math_sqrt(vec4 x) {
    bvec4 scaled;
    const vec4 root = sqrt(math_normalised(x, scaled));
    return math_for_positive(x, pick(scaled, root * 2.64697796e-23f, root), x, F32_INFINITY);
}
ALSO_FOR_SCALARS(math_sqrt)
#define sqrt math_sqrt

vec4 math_rsqrt(vec4 x) {
    bvec4 scaled;
    const vec4 y = inversesqrt(math_normalised(x, scaled));
    const vec4 at_zero = bits_float(float_bits(x) | F32_INFINITE);
    return math_for_positive(x, pick(scaled, y * 3.77789319e22f, y), at_zero, 0.0f);
}
ALSO_FOR_SCALARS(math_rsqrt)

// ((a * x + b) * x + c) * x + d
vec4 math_cubic(vec4 x, vec4 a, float b, float c, float d) {
    return fma(fma(fma(a, x, vec4(b)), x, vec4(c)), x, vec4(d));
}

vec4 math_power_of_two(ivec4 n) {
    return bits_float((n + 127) << 23);
}

// e^(high + low) is 2^n times one more than the result.
vec4 math_exp_parts(vec4 high, vec4 low, out ivec4 n) {
    const vec4 whole = roundEven((high + low) * MATH_LOG2_E);
    precise vec4 r = (high - whole * MATH_LN2_HIGH) + (low - whole * MATH_LN2_LOW);
    n = ivec4(whole);
    const vec4 p = math_cubic(r, vec4(0.00139475788f), 0.0083672395f, 0.0416662656f, 0.166665375f);
    return fma(r * r, fma(p, r, vec4(0.5f)), r);
}

// In two steps, as 2^n itself may be out of range.
vec4 math_scaled(vec4 x, ivec4 n) {
    precise vec4 y = x * math_power_of_two(n >> 1) * math_power_of_two(n - (n >> 1));
    return y;
}

vec4 math_exp(vec4 x) {
    ivec4 n;
    const vec4 rest = math_exp_parts(clamp(x, -105.0f, 89.0f), vec4(0.0f), n);
    return pick(is_nan(x), x, math_scaled(1.0f + rest, n));
}
ALSO_FOR_SCALARS(math_exp)

#define rough_exp2 exp2

vec4 math_expm1(vec4 x) {
    ivec4 n;
    const vec4 rest = math_exp_parts(clamp(x, -20.0f, 89.0f), vec4(0.0f), n);
    const vec4 halved = math_power_of_two(n - 1);
    precise vec4 y = 2.0f * (halved * rest + (halved - 0.5f));
    return pick(is_nan(x), x, pick(is_less(abs(x), vec4(1e-8f)), x, y));
}
ALSO_FOR_SCALARS(math_expm1)

// A positive x is 2^exponent times one more than the result, which lies from -0.293 to 0.415.
vec4 math_log_parts(vec4 x, out vec4 exponent) {
    bvec4 scaled;
    const ivec4 bits = float_bits(math_normalised(x, scaled));
    const ivec4 n = (bits - 0x3f3504f3) >> 23;
    exponent = vec4(pick(scaled, n - 150, n));
    precise vec4 f = bits_float(bits - (n << 23)) - 1.0f;
    return f;
}

// log(x) + correction, where the correction is small.
vec4 math_corrected_log(vec4 x, vec4 correction) {
    vec4 exponent;
    const vec4 f = math_log_parts(x, exponent);
    vec4 p = math_cubic(f, vec4(-0.0786146894f), 0.128837615f, -0.131290406f, 0.14180918f);
    p = fma(math_cubic(f, p, -0.166244999f, 0.200022966f, -0.250008106f), f, vec4(0.333333164f));
    const vec4 tail = f * f * (p * f - 0.5f) + (exponent * MATH_LN2_LOW + correction);
    precise vec4 y = exponent * MATH_LN2_HIGH + (f + tail);
    return math_for_positive(x, y, vec4(-F32_INFINITY), F32_INFINITY);
}

vec4 math_log(vec4 x) {
    return math_corrected_log(x, vec4(0.0f));
}
ALSO_FOR_SCALARS(math_log)

vec4 math_log1p(vec4 x) {
    precise vec4 sum = 1.0f + x;
    precise vec4 lost = x - (sum - 1.0f);
    const vec4 y = math_corrected_log(sum, lost / min(sum, 1e30f));
    return pick(is_less(abs(x), vec4(1e-8f)), x, y);
}
ALSO_FOR_SCALARS(math_log1p)

vec4 math_tanh(vec4 x) {
    const vec4 t = math_expm1(2.0f * min(abs(x), 10.0f));
    // A division may be inexact even for equal operands.
    const vec4 y = pick(is_less(t, vec4(2.0f)), t / (t + 2.0f), 1.0f - 2.0f / (t + 2.0f));
    return pick(is_nan(x), x, math_copysign(y, x));
}
ALSO_FOR_SCALARS(math_tanh)

vec4 math_erf(vec4 x) {
    const vec4 s = x * x;
    vec4 p = math_cubic(s, vec4(7.88911493e-5f), -0.000802083989f, 0.00518953521f, -0.0268544443f);
    p = math_cubic(s, p, 0.112836003f, -0.37612626f, 0.128379166f);
    // From 1 to 4, where erf reaches 1, the polynomial is the logarithm of 1 - erf.
    const vec4 t = min(abs(x), 4.0f) - 1.0f;
    vec4 q = math_cubic(t, vec4(0.000154271213f), -0.00171381258f, 0.00974963233f, -0.0414247215f);
    q = math_cubic(t, q, -0.843135357f, -2.63896561f, -1.84960556f);
    const vec4 far = math_copysign(1.0f - math_exp(q), x);
    return pick(is_nan(x), x, pick(is_less(s, vec4(1.0f)), fma(x, p, x), far));
}
ALSO_FOR_SCALARS(math_erf)

// e^size / 2, which is finite a little further than e^size.
float math_half_exp(float size) {
    ivec4 n;
    const vec4 rest = math_exp_parts(vec4(min(size, 90.0f)), vec4(0.0f), n);
    return math_scaled(1.0f + rest, n - 1).x;
}

float math_sinh(float x) {
    const float t = math_expm1(abs(x));
    const float y = pick(abs(x) < 10.0f, 0.5f * (t + t / (t + 1.0f)), math_half_exp(abs(x)));
    return pick(is_nan(x) || abs(x) < 1e-8f, x, math_copysign(y, x));
}
ALSO_FOR_VECTORS(math_sinh)

float math_cosh(float x) {
    const float rising = math_half_exp(abs(x));
    return pick(is_nan(x), x, rising + 0.25f / min(rising, 1e30f));
}
ALSO_FOR_VECTORS(math_cosh)

float math_asinh(float x) {
    const float size = abs(x);
    const float near = math_log1p(size + x * x / (1.0f + sqrt(1.0f + x * x)));
    return math_copysign(pick(size < 1e9f, near, math_log(size) + 0.693147182f), x);
}
ALSO_FOR_VECTORS(math_asinh)

float math_acosh(float x) {
    precise float t = x - 1.0f;
    const float near = math_log1p(t + sqrt(t * (t + 2.0f)));
    return pick(x < 1.0f, F32_NAN, pick(x < 1e9f, near, math_log(x) + 0.693147182f));
}
ALSO_FOR_VECTORS(math_acosh)

float math_atanh(float x) {
    const float size = abs(x);
    const float y = pick(size < 1.0f, 0.5f * math_log1p(2.0f * size / (1.0f - size)),
                         pick(size == 1.0f, F32_INFINITY, F32_NAN));
    return pick(size < 1e-8f, x, math_copysign(y, x));
}
ALSO_FOR_VECTORS(math_atanh)

// The product of two such is exact.
float math_top_12_bits(float x) {
    return bits_float(float_bits(x) & ~0xfff);
}

// For a positive, finite x. The exponential magnifies the logarithm's error up to 88 times, so that
// is carried in two floats, from the series of 2 atanh(s) with s = f / (2 + f).
float math_positive_pow(float x, float y) {
    vec4 exponents;
    const float f = math_log_parts(vec4(x), exponents).x;
    const float s_high = math_top_12_bits(f / (2.0f + f));
    const float f_high = math_top_12_bits(f);
    precise float remainder = ((f - 2.0f * s_high) - s_high * f_high) - s_high * (f - f_high);
    const float s_low = remainder / (2.0f + f);
    const float s = s_high + s_low;
    const float z = s * s;
    const float series = (((z * (2.0f / 11.0f) + 2.0f / 9.0f) * z + 2.0f / 7.0f) * z + 0.4f) * z;
    const float tail = s * z * (series + 2.0f / 3.0f) + (2.0f * s_low + exponents.x * MATH_LN2_LOW);

    const float whole = exponents.x * MATH_LN2_HIGH;
    const float log_high = math_top_12_bits(whole + 2.0f * s_high + tail);
    precise float log_low = ((whole - log_high) + 2.0f * s_high) + tail;
    const float y_high = math_top_12_bits(y);
    precise float high = y_high * log_high;
    precise float low = (y - y_high) * log_high + y * log_low;
    ivec4 n;
    const vec4 rest = math_exp_parts(vec4(high), vec4(low), n);
    const float power = math_scaled(1.0f + rest, n).x;
    return pick(high > 90.0f, F32_INFINITY, pick(high < -105.0f, 0.0f, power));
}

float math_pow(float x, float y) {
    const int size = float_bits(x) & F32_MAGNITUDE;
    // Past 2^40 every power of a number but 1 is 0 or infinite, as for an infinite y.
    float power = math_positive_pow(bits_float(size), clamp(y, -1.09951163e12f, 1.09951163e12f));
    if (size == 0 || size == F32_INFINITE) {
        power = pick((size == 0) == (y < 0.0f), F32_INFINITY, 0.0f);
    }
    if (float_bits(x) < 0) {
        const bool is_whole = floor(y) == y;
        if (is_whole && floor(0.5f * y) != 0.5f * y) power = -power;
        if (!is_whole && size != 0 && size != F32_INFINITE) power = F32_NAN;
    }
    if (is_nan(x) || is_nan(y)) power = F32_NAN;
    return pick(float_bits(x) == 0x3f800000 || (float_bits(y) & F32_MAGNITUDE) == 0, 1.0f, power);
}
ALSO_FOR_VECTOR_PAIRS(math_pow)

// A finite magnitude is its significand times 2^(exponent - 150), with an exponent of at least 1.
uint math_significand(int size, out int exponent) {
    exponent = max(size >> 23, 1);
    return uint(size - ((exponent - 1) << 23));
}

// Exact: a long division of the significands, 8 bits a step.
float math_fmod(float x, float y) {
    const int x_size = float_bits(x) & F32_MAGNITUDE;
    const int y_size = float_bits(y) & F32_MAGNITUDE;
    if (x_size >= F32_INFINITE || y_size > F32_INFINITE || y_size == 0) return F32_NAN;
    if (x_size < y_size) return x;
    int x_exponent;
    int exponent;
    const uint divisor = math_significand(y_size, exponent);
    uint rest = math_significand(x_size, x_exponent) % divisor;
    for (int left = x_exponent - exponent; left > 0; left -= 8) {
        rest = (rest << min(left, 8)) % divisor;
    }
    const int shift = min(23 - findMSB(rest), exponent - 1);
    const int size = pick(rest == 0u, 0, ((exponent - 1 - shift) << 23) + int(rest << shift));
    return bits_float(size | (float_bits(x) & F32_SIGN));
}
ALSO_FOR_VECTOR_PAIRS(math_fmod)
