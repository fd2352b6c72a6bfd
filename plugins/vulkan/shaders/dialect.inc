// The kernels' dialect, which plugins/common/gpu/README.md describes, in GLSL 4.50 for Vulkan 1.1. The
// build defines KERNEL_NAME and the HAS_ macros.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_spirv_intrinsics : require
#if HAS_HALF || HAS_MATRIX
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#if HAS_SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif
#if HAS_INT64
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#endif

#include "interface.h"
#include "slots.h"

// A launch's constants. The preprocessor cannot count, so they are written out.
#define GPU_CONSTANT(index) constant_##index
#define ONE(i) layout(constant_id = i) const int constant_##i = 1;
#define FOUR(a, b, c, d) ONE(a) ONE(b) ONE(c) ONE(d)
FOUR(0, 1, 2, 3) FOUR(4, 5, 6, 7) FOUR(8, 9, 10, 11) FOUR(12, 13, 14, 15)
FOUR(16, 17, 18, 19) FOUR(20, 21, 22, 23) FOUR(24, 25, 26, 27) FOUR(28, 29, 30, 31)
FOUR(32, 33, 34, 35) FOUR(36, 37, 38, 39) FOUR(40, 41, 42, 43) FOUR(44, 45, 46, 47)
FOUR(48, 49, 50, 51) FOUR(52, 53, 54, 55) FOUR(56, 57, 58, 59) FOUR(60, 61, 62, 63)
#undef FOUR
#undef ONE
layout(constant_id = ID_COOPERATIVE) const bool launch_is_cooperative = false;
layout(constant_id = ID_FLUSHES_F16) const bool device_flushes_f16 = true;
layout(constant_id = ID_ROUNDS_F16) const bool device_rounds_f16 = false;
layout(constant_id = ID_FETCHES_TEXELS) const bool device_fetches_texels = false;
layout(constant_id = ID_SMALL_STORAGE) const bool device_has_small_storage = false;
layout(constant_id = ID_PUSHES_LOCAL) const bool launch_pushes_local = false;
#if HAS_MATRIX || HAS_MATRIX_I8
layout(constant_id = ID_MATRIX_ROWS) const int MATRIX_ROWS = 16;
layout(constant_id = ID_MATRIX_COLUMNS) const int MATRIX_COLUMNS = 16;
layout(constant_id = ID_MATRIX_TERMS) const int MATRIX_TERMS = 16;
layout(constant_id = ID_MATRIX_ITEMS) const int MATRIX_ITEMS = 32;
#endif
// To the device a group is one row, since lavapipe fills its vectors only along x.
layout(local_size_x_id = ID_GROUP_ITEMS) in;
layout(constant_id = ID_LOCAL_X) const int LOCAL_SIZE_X = 1;
layout(constant_id = ID_LOCAL_Y) const int LOCAL_SIZE_Y = 1;
layout(constant_id = ID_LOCAL_Z) const int LOCAL_SIZE_Z = 1;

// As gpu_arguments on the host. Its name tells debuggers which kernel a module is.
layout(push_constant, std430) uniform KERNEL_NAME {
    int extent[3];
    int origin[3];
    float bounds[2];
#ifdef PARAMETERS
    PARAMETERS given;
#endif
} launch_arguments;

#define parameters launch_arguments.given
#define CLAMP_MIN launch_arguments.bounds[0]
#define CLAMP_MAX launch_arguments.bounds[1]

// Set by main(). Only a cooperative launch can rely on the positions in and of its group.
ivec3 global_position;
#define LOCAL_X int(gl_LocalInvocationID.x % uint(LOCAL_SIZE_X))
#define LOCAL_Y int(gl_LocalInvocationID.x / uint(LOCAL_SIZE_X) % uint(LOCAL_SIZE_Y))
#define LOCAL_Z int(gl_LocalInvocationID.x / uint(LOCAL_SIZE_X * LOCAL_SIZE_Y))
#define GLOBAL_X global_position.x
#define GLOBAL_Y global_position.y
#define GLOBAL_Z global_position.z
#define GROUP_X int(gl_WorkGroupID.x + uint(launch_arguments.origin[0]) / uint(LOCAL_SIZE_X))
#define GROUP_Y int(gl_WorkGroupID.y + uint(launch_arguments.origin[1]) / uint(LOCAL_SIZE_Y))
#define GROUP_Z int(gl_WorkGroupID.z + uint(launch_arguments.origin[2]) / uint(LOCAL_SIZE_Z))
#define EXTENT_X launch_arguments.extent[0]
#define EXTENT_Y launch_arguments.extent[1]
#define EXTENT_Z launch_arguments.extent[2]

#define FUNCTION
#define CONTEXT
#define PASS
#define INOUT inout
#define EXACT precise
#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]
#define UNROLL_ON_GPU UNROLL
// Before the driver sees a function, it is pruned for the constant arguments of each call.
#define PRUNES_CALLS 1

#include "vectors.inc"

#include "math.inc"
#include "memory.inc"
#include "trigonometry.inc"

#if HAS_HALF
#define hscalar float16_t
#define hvec f16vec4
hvec load_aligned_hvec(int slot, int index) {
    const ivec2 words = load_slot_pair(slot, index >> 2);
    return hvec(unpackFloat2x16(uint(words.x)), unpackFloat2x16(uint(words.y)));
}
#else
#define hscalar float
#define hvec vec
#define load_aligned_hvec load_aligned_vec_f16
#endif
#define to_hvec hvec
#define to_hscalar hscalar
#define from_hvec vec

#if HAS_DOT
// OpSDot, with the capabilities DotProduct and DotProductInput4x8BitPacked.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6019, 6018],
                  id = 4450) int packed_dot(int a, int b, spirv_literal int format);
#define dot_i8(a, b, sum) (packed_dot(a, b, 0) + (sum))
#else
int dot_i8(int a, int b, int sum) {
    const ivec4 to_top = ivec4(24, 16, 8, 0);
    const ivec4 products = ((ivec4(a) << to_top) >> 24) * ((ivec4(b) << to_top) >> 24);
    return sum + products.x + products.y + products.z + products.w;
}
#endif

#if HAS_SUBGROUPS
#define subgroup_sum subgroupAdd
#define subgroup_max subgroupMax
#define subgroup_elect subgroupElect
#define SUBGROUP_ID int(gl_SubgroupID)
#define SUBGROUP_COUNT int(gl_NumSubgroups)
#endif

#ifdef SHARED_TYPE
shared SHARED_TYPE shared_memory[SHARED_COUNT];
#endif
#define store_shared_lane(index, i, x) shared_memory[index][i] = (x)
#define group_barrier() barrier()

#if HAS_MATRIX || HAS_MATRIX_I8
// By the include path, where tests put an emulation first.
#include <matrices.inc>
#define pack_f16(low, high) ivec4(narrow_to_f16(low), narrow_to_f16(high))
#endif

ivec3 find_global_position() {
    const ivec3 group = ivec3(gl_WorkGroupID);
    const ivec3 origin =
        ivec3(launch_arguments.origin[0], launch_arguments.origin[1], launch_arguments.origin[2]);
    if (launch_pushes_local) {
        const ivec3 bits = origin & ((1 << LOCAL_BITS) - 1);
        const ivec3 item = ivec3(gl_LocalInvocationID.x) >> ivec3(0, bits.x, bits.x + bits.y);
        const ivec3 first = (group + (origin >> LOCAL_BITS)) << bits;
        return first + (item & ((ivec3(1) << bits) - 1));
    }
    const ivec3 sizes = ivec3(LOCAL_SIZE_X, LOCAL_SIZE_Y, LOCAL_SIZE_Z);
    return group * sizes + ivec3(LOCAL_X, LOCAL_Y, LOCAL_Z) + origin;
}

// Unsigned, since the last group may reach past 2^31.
bool is_inside_launch() {
    return all(lessThan(uvec3(global_position), uvec3(EXTENT_X, EXTENT_Y, EXTENT_Z)));
}

void kernel_body();

void main() {
    global_position = find_global_position();
    if (launch_is_cooperative || is_inside_launch()) kernel_body();
}

#define KERNEL void kernel_body()
