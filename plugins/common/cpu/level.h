/// What an instruction set gives the CPU backend: tables of microkernels, by level.
#ifndef TENON_CPU_LEVEL_H
#define TENON_CPU_LEVEL_H

#include <tenon/status.h>

/// In a source that is compiled once per level: `name` with the level appended, as in name_avx2.
#define CPU_KERNEL(name) CPU_KERNEL_AT(name, CPU_LEVEL)
#define CPU_KERNEL_AT(name, level) CPU_KERNEL_JOIN(name, level)
#define CPU_KERNEL_JOIN(name, level) name##_##level

/// For a function whose constant arguments must fold into its loops.
#define CPU_INLINE static inline __attribute__((always_inline))

/// For a function whose stack frame would slow the quick paths of its caller.
#define CPU_OUT_OF_LINE static __attribute__((noinline))

/// Arrays of vectors stay in registers only if every loop over them is unrolled.
#ifndef __SANITIZE_ADDRESS__
#define UNROLLED _Pragma("GCC unroll 32")
#else
// Instrumenting every copy takes minutes a file. Left rolled, the arrays look partly unset to GCC.
#define UNROLLED
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

typedef struct cpu_dense_kernels cpu_dense_kernels;      ///< f32 products and convolutions.
typedef struct cpu_integer_kernels cpu_integer_kernels;  ///< Quantized arithmetic.
typedef struct cpu_stream_kernels cpu_stream_kernels;    ///< All else: they stream over rows.

typedef struct cpu_level {
    const char* name;          ///< The value of the option `isa`.
    const char* instructions;  ///< What it needs, for the user.
    bool (*is_available)(void);
    const cpu_dense_kernels* dense;
    const cpu_integer_kernels* integer;
    const cpu_stream_kernels* stream;
    /// The same with `dense` in f16 arithmetic, for a CPU that has that too; or NULL.
    const struct cpu_level* half;
} cpu_level;

#define CPU_MAX_LEVELS 8

/// The levels of the instruction set that is linked in, lowest first.
extern const cpu_level cpu_levels[];
extern const size_t cpu_level_count;

#endif
