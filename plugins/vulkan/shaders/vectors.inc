// The dialect's types, conversions, tests and plain arithmetic.
#define LANES 4
#define vec vec4
#define ivec ivec4
#define float4 vec4
#define int4 ivec4
#define uint4 uvec4
#if HAS_INT64
#define long int64_t
#define ulong uint64_t
#endif

#define to_vec vec4
#define to_ivec ivec4
#define to_float4 vec4
#define to_int4 ivec4
#define float_bits floatBitsToInt
#define bits_float intBitsToFloat

#define splat vec4
#define isplat ivec4
#define splat4 vec4
#define isplat4 ivec4
#define make4 vec4
#define imake4 ivec4

// Selections: an index that is not constant would move the vector out of registers.
float lane(vec4 v, int i) {
    return mix(mix(v.x, v.y, i == 1), mix(v.z, v.w, i == 3), i >= 2);
}

int ilane(ivec4 v, int i) {
    return mix(mix(v.x, v.y, i == 1), mix(v.z, v.w, i == 3), i >= 2);
}

vec4 with_lane(vec4 v, int i, float x) {
    return mix(v, vec4(x), equal(ivec4(i), ivec4(0, 1, 2, 3)));
}

ivec4 with_ilane(ivec4 v, int i, int x) {
    return mix(v, ivec4(x), equal(ivec4(i), ivec4(0, 1, 2, 3)));
}

#define SCALAR_TESTS(type)                                                \
    type pick(bool test, type a, type b) { return mix(b, a, test); }      \
    bool is_less(type a, type b) { return a < b; }                        \
    bool is_less_equal(type a, type b) { return a <= b; }                 \
    bool is_equal(type a, type b) { return a == b; }
#define VECTOR_TESTS(type)                                                  \
    type pick(bvec4 test, type a, type b) { return mix(b, a, test); }       \
    type pick(bool test, type a, type b) { return mix(b, a, bvec4(test)); } \
    bvec4 is_less(type a, type b) { return lessThan(a, b); }                \
    bvec4 is_less_equal(type a, type b) { return lessThanEqual(a, b); }     \
    bvec4 is_equal(type a, type b) { return equal(a, b); }
SCALAR_TESTS(float)
SCALAR_TESTS(int)
SCALAR_TESTS(uint)
VECTOR_TESTS(vec4)
VECTOR_TESTS(ivec4)
VECTOR_TESTS(uvec4)
#if HAS_INT64
SCALAR_TESTS(long)
SCALAR_TESTS(ulong)
#endif
#if HAS_HALF
SCALAR_TESTS(float16_t)
VECTOR_TESTS(f16vec4)
#endif

#define F32_SIGN int(0x80000000u)
#define F32_MAGNITUDE 0x7fffffff
#define F32_INFINITE 0x7f800000
#define F32_INFINITY bits_float(F32_INFINITE)
#define F32_NAN bits_float(0x7fc00000)

// By the bits, because a driver without float controls may take isnan() to be false.
bool is_nan(float x) {
    return (float_bits(x) & F32_MAGNITUDE) > F32_INFINITE;
}

bvec4 is_nan(vec4 x) {
    return greaterThan(float_bits(x) & F32_MAGNITUDE, ivec4(F32_INFINITE));
}

// Under float controls NVIDIA's driver does not contract a * b + c. Unless it is precise, fma() may
// round twice, so no device has to emulate it.
#define multiply_add fma
#define magnitude abs
#define round_even roundEven

int high_product(int a, int b) {
    int high;
    int low;
    imulExtended(a, b, high, low);
    return high;
}

uint high_product(uint a, uint b) {
    uint high;
    uint low;
    umulExtended(a, b, high, low);
    return high;
}

ivec4 high_product(ivec4 a, ivec4 b) {
    ivec4 high;
    ivec4 low;
    imulExtended(a, b, high, low);
    return high;
}
