#include "float_mode.h"

#include <fenv.h>
#include <inttypes.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

/// MXCSR is the low half, and the x87 control word the high one.
#define REGISTERS "x87 control word and MXCSR"
#define ROUNDING_BITS (UINT64_C(0x0C00) << 32 | 0x6000)
#define TOWARD_ZERO ROUNDING_BITS
#define FLUSH_BITS UINT64_C(0x8040)
enum { STATUS_FLAGS = 0x3F };

float_mode float_mode_get(void) {
    uint16_t x87 = 0;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint64_t)x87 << 32 | (_mm_getcsr() & ~(uint32_t)STATUS_FLAGS);
}

void float_mode_set(float_mode mode) {
    const uint16_t x87 = (uint16_t)(mode >> 32);
    __asm__ volatile("fnclex\n\tfldcw %0" : : "m"(x87));
    _mm_setcsr((uint32_t)mode);
}

#elif defined(__aarch64__)

#define REGISTERS "FPCR"
#define ROUNDING_BITS (UINT64_C(3) << 22)
#define TOWARD_ZERO ROUNDING_BITS
#define FLUSH_BITS (UINT64_C(1) << 24)

float_mode float_mode_get(void) {
    float_mode mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void float_mode_set(float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

#define REGISTERS "fegetround"
#define ROUNDING_BITS UINT64_MAX
#define TOWARD_ZERO FE_TOWARDZERO
#define FLUSH_BITS 0

float_mode float_mode_get(void) {
    return (float_mode)fegetround();
}

void float_mode_set(float_mode mode) {
    fesetround((int)mode);
}

#endif

float_mode float_mode_unusual(float_mode mode) {
    return (mode & ~ROUNDING_BITS) | TOWARD_ZERO | FLUSH_BITS;
}

bool float_mode_is_kept(float_mode wanted, const char* action, case_result* result) {
    const float_mode found = float_mode_get();
    if (found == wanted) return true;
    float_mode_set(wanted);
    const float_mode changed = found ^ wanted;
    const char* part = changed & FLUSH_BITS      ? "flush-to-zero setting"
                       : changed & ROUNDING_BITS ? "rounding mode"
                                                 : "floating-point mode";
    return result_fail(result, FLOAT_MODE,
                       "%s left the thread's %s changed (" REGISTERS ": 0x%" PRIx64
                       " before, 0x%" PRIx64 " after)",
                       action, part, wanted, found);
}
