// This file is compiled for the baseline AArch64, so that detection runs anywhere.
#include <asm/hwcap.h>
#include <sys/auxv.h>

#include "dense_kernels.h"
#include "integer_kernels.h"
#include "level.h"
#include "stream_kernels.h"

static bool has_neon(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMD;
}

/// The compiler's `+fp16` permits the scalar instructions as well as the vector ones.
static bool has_fp16(void) {
    const unsigned long needed = HWCAP_FPHP | HWCAP_ASIMDHP;
    return has_neon() && (getauxval(AT_HWCAP) & needed) == needed;
}

static bool has_dot_product(void) {
    return has_neon() && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
}

static bool has_i8mm(void) {
    return has_dot_product() && (getauxval(AT_HWCAP2) & HWCAP2_I8MM);
}

extern const cpu_dense_kernels cpu_dense_kernels_armv8;
extern const cpu_integer_kernels cpu_integer_kernels_armv8, cpu_integer_kernels_dot,
    cpu_integer_kernels_i8mm;
extern const cpu_dense_kernels cpu_dense_kernels_fp16;
extern const cpu_stream_kernels cpu_stream_kernels_armv8;

/// A CPU can have f16 arithmetic with or without any of the later levels.
static const cpu_level fp16 = {
    .name = "fp16",
    .instructions = "NEON with f16 arithmetic",
    .is_available = has_fp16,
    .dense = &cpu_dense_kernels_fp16,
    .stream = &cpu_stream_kernels_armv8,
};

/// The later levels add only integer instructions, so all share the float kernels.
#define FLOAT_KERNELS \
    .dense = &cpu_dense_kernels_armv8, .stream = &cpu_stream_kernels_armv8, .half = &fp16

const cpu_level cpu_levels[] = {
    {
        .name = "armv8",
        .instructions = "NEON",
        .is_available = has_neon,
        .integer = &cpu_integer_kernels_armv8,
        FLOAT_KERNELS,
    },
    {
        .name = "dot",
        .instructions = "NEON with dot product",
        .is_available = has_dot_product,
        .integer = &cpu_integer_kernels_dot,
        FLOAT_KERNELS,
    },
    {
        .name = "i8mm",
        .instructions = "NEON with dot product and i8mm",
        .is_available = has_i8mm,
        .integer = &cpu_integer_kernels_i8mm,
        FLOAT_KERNELS,
    },
};
const size_t cpu_level_count = TN_COUNT(cpu_levels);
