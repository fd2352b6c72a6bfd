// The kernels' dialect, which plugins/common/gpu/README.md describes, in OpenCL C 1.2. The host defines
// LANES, the CONSTANT_, HAS_ and _SPELLING macros and COOPERATIVE.
#include "slots.h"

#pragma OPENCL FP_CONTRACT OFF

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

typedef JOIN(float, LANES) vec;
typedef JOIN(int, LANES) ivec;

#define int(x) ((int)(x))
#define uint(x) ((uint)(x))
#define float(x) ((float)(x))
#define long(x) ((long)(x))
#define ulong(x) ((ulong)(x))
#define to_vec JOIN(convert_float, LANES)
#define to_ivec JOIN(convert_int, LANES)
#define to_float4 convert_float4
#define to_int4 convert_int4
#define float_bits as_int
#define bits_float as_float

#define splat(x) ((vec)(x))
#define isplat(x) ((ivec)(x))
#define splat4(x) ((float4)(x))
#define isplat4(x) ((int4)(x))
#define make4(a, b, c, d) ((float4)((a), (b), (c), (d)))
#define imake4(a, b, c, d) ((int4)((a), (b), (c), (d)))

#define FUNCTION static inline __attribute__((always_inline))
#define INOUT
#define EXACT
#if LOOSE
#define UNROLL
#else
#define UNROLL _Pragma("unroll")
#endif
#if LANES > 4
#define UNROLL_ON_GPU _Pragma("unroll 1")
#else
#define UNROLL_ON_GPU UNROLL
#endif

typedef union {
    vec floats;
    ivec integers;
    float each_float[LANES];
    int each_integer[LANES];
} lanes_of_vec;

FUNCTION float lane(vec v, int i) {
    lanes_of_vec lanes;
    lanes.floats = v;
    return lanes.each_float[i];
}

FUNCTION int ilane(ivec v, int i) {
    lanes_of_vec lanes;
    lanes.integers = v;
    return lanes.each_integer[i];
}

FUNCTION vec with_lane(vec v, int i, float x) {
    lanes_of_vec lanes;
    lanes.floats = v;
    lanes.each_float[i] = x;
    return lanes.floats;
}

FUNCTION ivec with_ilane(ivec v, int i, int x) {
    lanes_of_vec lanes;
    lanes.integers = v;
    lanes.each_integer[i] = x;
    return lanes.integers;
}

#define pick(test, a, b) ((test) ? (a) : (b))
#define is_less(a, b) ((a) < (b))
#define is_less_equal(a, b) ((a) <= (b))
#define is_equal(a, b) ((a) == (b))
#define is_nan isnan

// Without the instruction, fma() is a slow emulation.
#if FAST_FMA
#define multiply_add fma
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
#endif
#define magnitude fabs
#define round_even rint
#define high_product mul_hi

#define math_exp exp
#define rough_exp2 exp2
#define math_expm1 expm1
#define math_log log
#define math_log1p log1p
#define math_rsqrt rsqrt
#define math_tanh tanh
#define math_erf erf
#define math_sin sin
#define math_cos cos
#define math_tan tan
#define math_asin asin
#define math_acos acos
#define math_atan atan
#define math_sinh sinh
#define math_cosh cosh
#define math_asinh asinh
#define math_acosh acosh
#define math_atanh atanh
#define math_pow pow
#define math_atan2 atan2
#define math_fmod fmod

// As ocl_arguments on the host.
typedef struct {
    int extent[3];
    int origin[3];
    float clamp[2];
    union {
        int words[GPU_PARAMETER_WORDS];
#ifdef PARAMETERS
        struct PARAMETERS named;
#endif
    } given;
    uint offsets[GPU_SLOTS];
#if LOOSE
    int constants[GPU_CONSTANTS];
#endif
} kernel_arguments;

typedef struct {
    const kernel_arguments* arguments;
    __global uchar* slots[GPU_SLOTS];
#ifdef SHARED_TYPE
    __local SHARED_TYPE* shared;
#endif
} kernel_context;

#define CONTEXT const kernel_context *context,
#define PASS context,
#define parameters (context->arguments->given.named)
#define CLAMP_MIN (context->arguments->clamp[0])
#define CLAMP_MAX (context->arguments->clamp[1])
#if LOOSE
#define GPU_CONSTANT(index) (context->arguments->constants[index])
#else
#define GPU_CONSTANT(index) CONSTANT_##index
#endif

#define GLOBAL_X int(get_global_id(0))
#define GLOBAL_Y int(get_global_id(1))
#define GLOBAL_Z int(get_global_id(2))
#define LOCAL_X int(get_local_id(0))
#define LOCAL_Y int(get_local_id(1))
#define LOCAL_Z int(get_local_id(2))
#define GROUP_X int(get_group_id(0))
#define GROUP_Y int(get_group_id(1))
#define GROUP_Z int(get_group_id(2))
#define EXTENT_X (context->arguments->extent[0])
#define EXTENT_Y (context->arguments->extent[1])
#define EXTENT_Z (context->arguments->extent[2])
#if !COOPERATIVE
#define LOCAL_SIZE_X int(get_local_size(0))
#define LOCAL_SIZE_Y int(get_local_size(1))
#define LOCAL_SIZE_Z int(get_local_size(2))
#endif

#define AT(type, slot, index) ((__global type*)context->slots[slot] + (index))
#define load_f32(slot, index) (*AT(float, slot, index))
#define load_f16(slot, index) vload_half(0, AT(half, slot, index))
#define load_f32_after(slot, start, offset) AT(float, slot, start)[offset]
#define load_f16_after(slot, start, offset) vload_half(offset, AT(half, slot, start))
#define load_i32(slot, index) (*AT(int, slot, index))
#define load_u16(slot, index) int(*AT(ushort, slot, index))
#define load_u8(slot, index) int(*AT(uchar, slot, index))
#define load_i64(slot, index) (*AT(long, slot, index))
#define load_vec(slot, index) JOIN(vload, LANES)(0, AT(float, slot, index))
#define load_ivec(slot, index) JOIN(vload, LANES)(0, AT(int, slot, index))
#define load_vec_f16(slot, index) JOIN(vload_half, LANES)(0, AT(half, slot, index))
#define load_aligned_vec(slot, index) (*(__global vec*)AT(float, slot, index))
#define load_aligned_ivec(slot, index) (*(__global ivec*)AT(int, slot, index))
#define load_aligned_vec_f16(slot, index) JOIN(vloada_half, LANES)(0, AT(half, slot, index))
#define load_float4(slot, index) (*(__global float4*)AT(float, slot, index))
#define load_int4(slot, index) (*(__global int4*)AT(int, slot, index))

#define store_f32(slot, index, x) (*AT(float, slot, index) = (x))
#define store_f16(slot, index, x) vstore_half_rte(float(x), 0, AT(half, slot, index))
#define store_i32(slot, index, x) (*AT(int, slot, index) = (x))
#define store_u16(slot, index, x) (*AT(ushort, slot, index) = (ushort)(x))
#define store_u8(slot, index, x) (*AT(uchar, slot, index) = (uchar)(x))
#define store_i64(slot, index, x) (*AT(long, slot, index) = (x))
#define store_vec(slot, index, v) JOIN(vstore, LANES)(v, 0, AT(float, slot, index))
#define store_ivec(slot, index, v) JOIN(vstore, LANES)(v, 0, AT(int, slot, index))
#define store_vec_f16(slot, index, v) \
    JOIN(JOIN(vstore_half, LANES), _rte)(v, 0, AT(half, slot, index))
#define store_aligned_vec(slot, index, v) (*(__global vec*)AT(float, slot, index) = (v))
#define store_aligned_vec_f16(slot, index, v) \
    JOIN(JOIN(vstorea_half, LANES), _rte)(v, 0, AT(half, slot, index))
#define store_aligned_ivec(slot, index, v) (*(__global ivec*)AT(int, slot, index) = (v))
#define store_float4(slot, index, v) (*(__global float4*)AT(float, slot, index) = (v))
#define store_int4(slot, index, v) (*(__global int4*)AT(int, slot, index) = (v))

#if HAS_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half hscalar;
typedef JOIN(half, LANES) hvec;
#define to_hvec JOIN(convert_half, LANES)
#define load_aligned_hvec(slot, index) (*(__global hvec*)AT(half, slot, index))
#else
typedef float hscalar;
typedef vec hvec;
#define to_hvec to_vec
#define load_aligned_hvec load_aligned_vec_f16
#endif
#define to_hscalar(x) ((hscalar)(x))
#define from_hvec to_vec

// As ocl_spelling on the host.
#define SPELT_BY_KHRONOS 1
#define SPELT_BY_ARM 2
#define SPELT_BY_INTEL 3
#define SPELT_IN_PTX 4

#if !HAS_DOT
FUNCTION int dot_i8(int a, int b, int sum) {
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
}
#elif DOT_SPELLING == SPELT_BY_KHRONOS
#define dot_i8(a, b, sum) (dot_4x8packed_ss_int(uint(a), uint(b)) + (sum))
#elif DOT_SPELLING == SPELT_BY_ARM
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define dot_i8(a, b, sum) (arm_dot(as_char4(a), as_char4(b)) + (sum))
#else
FUNCTION int dot_i8(int a, int b, int sum) {
    int result;
    __asm__("dp4a.s32.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(sum));
    return result;
}
#endif

#if HAS_SUBGROUPS && SUBGROUP_SPELLING == SPELT_IN_PTX
// A warp is 32 work-items in a row. A group's last one may have fewer.
#define GROUP_ITEMS (LOCAL_SIZE_X * LOCAL_SIZE_Y * LOCAL_SIZE_Z)
#define ITEM_IN_GROUP ((LOCAL_Z * LOCAL_SIZE_Y + LOCAL_Y) * LOCAL_SIZE_X + LOCAL_X)
#define SUBGROUP_ID (ITEM_IN_GROUP >> 5)
#define SUBGROUP_COUNT ((GROUP_ITEMS + 31) >> 5)
#define subgroup_elect() ((ITEM_IN_GROUP & 31) == 0)

FUNCTION float from_other_lane(float x, int flipped_bits, int members) {
    const uint mask = 0xffffffffu >> (32 - members);
    float other;
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, %3;"
                     : "=f"(other)
                     : "f"(x), "r"(flipped_bits), "r"(mask));
    return other;
}

FUNCTION float across_warp(float x, bool adds) {
    const int own = ITEM_IN_GROUP & 31;
    const int members = GROUP_ITEMS % 32 == 0 ? 32 : min(GROUP_ITEMS - 32 * SUBGROUP_ID, 32);
    _Pragma("unroll") for (int bit = 16; bit > 0; bit >>= 1) {
        const float other = from_other_lane(x, bit, members);
        if (members == 32 || (own ^ bit) < members) x = adds ? x + other : fmax(x, other);
    }
    // In a partial warp, only the first lane is sure to have met all others.
    return members == 32 ? x : from_other_lane(x, own, members);
}
#define subgroup_sum(x) across_warp(x, true)
#define subgroup_max(x) across_warp(x, false)
#elif HAS_SUBGROUPS
#if SUBGROUP_SPELLING == SPELT_BY_INTEL
#pragma OPENCL EXTENSION cl_intel_subgroups : enable
#elif defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define subgroup_sum sub_group_reduce_add
#define subgroup_max sub_group_reduce_max
#define subgroup_elect() (get_sub_group_local_id() == 0)
#define SUBGROUP_ID int(get_sub_group_id())
#define SUBGROUP_COUNT int(get_num_sub_groups())
#endif

// Only a CPU has wide vectors. "codes.inc" and "requantize.inc" have the forms for four lanes.
#if LANES == 8
// PoCL's vload and vstore move single bytes.
typedef uchar8 __attribute__((aligned(1))) loose_uchar8;
typedef uchar16 __attribute__((aligned(1))) loose_uchar16;
#define load_ivec_u8(slot, index) to_ivec(*(__global loose_uchar8*)AT(uchar, slot, index))
#define store_ivec_u8(slot, index, v) \
    (*(__global loose_uchar8*)AT(uchar, slot, index) = convert_uchar8(v))
#define load_pairs_u8(slot, index) \
    as_int8(convert_ushort16(*(__global loose_uchar16*)AT(uchar, slot, index)))
#define ivecs_at(slot, index) ((__global ivec*)AT(int, slot, index))
#define words_of(vectors) ((int*)(vectors))
#define ROLLED _Pragma("nounroll")
// Below 2^22, adding 1.5 * 2^23 leaves the nearest integer in the low bits.
#define nearest_ivec(x) (as_int8((x) + 12582912.0f) - 0x4b400000)

#ifdef __AVX2__
#define dot_i16(a, b) __builtin_ia32_pmaddwd256(as_short16(a), as_short16(b))
#define rounded_high_product rounded_high_product
FUNCTION int8 rounded_high_product(int8 a, int8 b) {
    const long4 even = as_long4(__builtin_ia32_pmuldq256(a, b)) + (1L << 30);
    const long4 odd = as_long4(__builtin_ia32_pmuldq256(a.s11335577, b.s11335577)) + (1L << 30);
    const int8 low = as_int8(even >> 31);
    return __builtin_shufflevector(low, as_int8(odd << 1), 0, 9, 2, 11, 4, 13, 6, 15);
}
#endif
#endif

#define shared_memory (context->shared)
#define store_shared_lane(index, i, x) (((__local float*)&shared_memory[index])[i] = (x))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)

#ifdef SHARED_TYPE
#define START_SHARED                          \
    __local SHARED_TYPE shared[SHARED_COUNT]; \
    own.shared = shared;
#else
#define START_SHARED
#endif

#if COOPERATIVE
#define GROUP_SIZE __attribute__((reqd_work_group_size(LOCAL_SIZE_X, LOCAL_SIZE_Y, LOCAL_SIZE_Z)))
#define IS_INSIDE true
#else
#define GROUP_SIZE
#define IS_INSIDE (GLOBAL_X < EXTENT_X && GLOBAL_Y < EXTENT_Y && GLOBAL_Z < EXTENT_Z)
#endif

#define START_SLOT(i) own.slots[i] = buffer_##i + (size_t)arguments.offsets[i] * 256;

#define KERNEL                                                                                     \
    FUNCTION void kernel_body(const kernel_context* context);                                      \
    __kernel GROUP_SIZE void KERNEL_NAME(                                                          \
        __global uchar* buffer_0, __global uchar* buffer_1, __global uchar* buffer_2,              \
        __global uchar* buffer_3, __global uchar* buffer_4, __global uchar* buffer_5,              \
        __global uchar* buffer_6, __global uchar* buffer_7, const kernel_arguments arguments) {    \
        kernel_context own;                                                                        \
        const kernel_context* context = &own;                                                      \
        own.arguments = &arguments;                                                                \
        START_SLOT(0) START_SLOT(1) START_SLOT(2) START_SLOT(3) START_SLOT(4) START_SLOT(5)        \
        START_SLOT(6) START_SLOT(7) START_SHARED if (IS_INSIDE) kernel_body(context);              \
    }                                                                                              \
    FUNCTION void kernel_body(const kernel_context* context)
