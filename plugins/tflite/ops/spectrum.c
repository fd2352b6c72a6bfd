// RFFT2D, and the ops that take its result back to real numbers.
//
// Tenon has no complex type, so a complex element travels as the i64 that has its bytes. The ops
// that only move elements need no change for that, and all others are refused when a file is
// opened.
#include <math.h>

#include "builtins.h"

enum { HALF_BITS = 32 };

bool tfl_takes_complex(const tfl_builtin* builtin) {
    static tfl_emit_op* const ops[] = {
        tfl_rfft2d,    tfl_complex_part, tfl_reshape,       tfl_squeeze,       tfl_expand_dims,
        tfl_transpose, tfl_slice,        tfl_strided_slice, tfl_shape_or_rank, tfl_cast,
    };
    for (size_t index = 0; builtin && index < TN_COUNT(ops); index++) {
        if (builtin->emit == ops[index]) return true;
    }
    return false;
}

static const tn_tensor* bits_of(tn_builder* builder, const tn_tensor* real) {
    const tn_tensor type = tn_tensor_of(TN_I32, 0, NULL);
    return tn_build_cast(builder, tn_build_relabel(builder, real, &type), TN_I64);
}

const tn_tensor* tfl_real_part(tn_builder* builder, const tn_tensor* pairs) {
    const tn_tensor type = tn_tensor_of(TN_F32, 0, NULL);
    return tn_build_relabel(builder, tn_build_cast(builder, pairs, TN_I32), &type);
}

typedef struct complex_tensor {
    const tn_tensor* real;
    const tn_tensor* imaginary;
} complex_tensor;

const tn_tensor* tfl_as_complex(tn_builder* builder, const tn_tensor* real) {
    return tn_build_binary_scalar(builder, TN_BINARY_AND, bits_of(builder, real), UINT32_MAX);
}

static const tn_tensor* pack(tn_builder* builder, complex_tensor z) {
    const tn_tensor* low = tfl_as_complex(builder, z.real);
    const tn_tensor* high = tn_build_binary_scalar(builder, TN_BINARY_SHIFT_LEFT,
                                                   bits_of(builder, z.imaginary), HALF_BITS);
    return tn_build_binary(builder, TN_BINARY_OR, low, high);
}

/// The [bins, samples] corner of the matrix of a Fourier transform of `length`.
static complex_tensor fourier_matrix(tfl_op* op, int64_t length, int64_t bins, int64_t samples) {
    const int64_t dims[] = {bins, samples};
    const int64_t count = bins * samples;
    float* parts = tfl_allocate(op->emitter, count, 2 * sizeof *parts);
    for (int64_t index = 0; parts && index < count; index++) {
        const int64_t phase = index / samples * (index % samples) % length;
        const double angle = -2 * M_PI * (double)phase / (double)length;
        parts[index] = (float)cos(angle);
        parts[count + index] = (float)sin(angle);
    }
    return (complex_tensor){
        tn_build_constant(op->builder, TN_F32, 2, dims, parts),
        tn_build_constant(op->builder, TN_F32, 2, dims, parts ? parts + count : NULL),
    };
}

static complex_tensor multiply(tn_builder* builder, complex_tensor a, complex_tensor b) {
    return (complex_tensor){
        tn_build_binary(builder, TN_BINARY_SUB, tn_build_matmul(builder, a.real, b.real, false),
                        tn_build_matmul(builder, a.imaginary, b.imaginary, false)),
        tn_build_binary(builder, TN_BINARY_ADD,
                        tn_build_matmul(builder, a.real, b.imaginary, false),
                        tn_build_matmul(builder, a.imaginary, b.real, false)),
    };
}

/// Matrix products, which at the sizes of audio frames cost little beside the network.
const tn_tensor* tfl_rfft2d(tfl_op* op) {
    enum { MAX_LENGTH = 4096 };
    tn_builder* builder = op->builder;
    const tn_tensor* x = tfl_input(op, 0);
    const tfl_ints lengths = tfl_input_ints(op, 1, 2);
    if (lengths.count != 2 || x->rank < 2) return tfl_reject(op, "its input holds no matrix");
    const uint32_t rows = x->rank - 2;
    int64_t samples[2];
    for (uint32_t axis = 0; axis < 2; axis++) {
        const int64_t length = lengths.at[axis];
        if (length < 1 || length > MAX_LENGTH) {
            return tfl_refuse(op, "fft_length %lld is not from 1 to %d", (long long)length,
                              MAX_LENGTH);
        }
        // A longer input is cropped. A shorter one is padded with zeros, which add nothing.
        if (tn_size_is_less(builder, length, x->dims[rows + axis])) {
            x = tn_build_narrow(builder, x, rows + axis, 0, length);
        }
        samples[axis] = builder->guard(builder, x->dims[rows + axis]);
    }
    const complex_tensor across =
        fourier_matrix(op, lengths.at[1], lengths.at[1] / 2 + 1, samples[1]);
    const complex_tensor z = {tn_build_matmul(builder, x, across.real, true),
                              tn_build_matmul(builder, x, across.imaginary, true)};
    if (lengths.at[0] == 1 && samples[0] == 1) return pack(builder, z);
    const complex_tensor down = fourier_matrix(op, lengths.at[0], lengths.at[0], samples[0]);
    return pack(builder, multiply(builder, down, z));
}

/// Counts in units of the larger part, so that the squares neither overflow nor vanish.
static const tn_tensor* magnitude(tn_builder* builder, complex_tensor z) {
    const tn_tensor* larger =
        tn_build_binary(builder, TN_BINARY_MAX, tn_build_unary(builder, TN_UNARY_ABS, z.real),
                        tn_build_unary(builder, TN_UNARY_ABS, z.imaginary));
    const tn_tensor* unit = tn_build_clamp(builder, larger, 0x1p-100F, 0x1p100F);
    const tn_tensor* a = tn_build_binary(builder, TN_BINARY_DIV, z.real, unit);
    const tn_tensor* b = tn_build_binary(builder, TN_BINARY_DIV, z.imaginary, unit);
    const tn_tensor* power =
        tn_build_binary(builder, TN_BINARY_ADD, tn_build_binary(builder, TN_BINARY_MUL, a, a),
                        tn_build_binary(builder, TN_BINARY_MUL, b, b));
    return tn_build_binary(builder, TN_BINARY_MUL, tn_build_unary(builder, TN_UNARY_SQRT, power),
                           unit);
}

const tn_tensor* tfl_complex_part(tfl_op* op) {
    tn_builder* builder = op->builder;
    const tn_tensor* pairs = tfl_input(op, 0);
    if (pairs->dtype != TN_I64) return tfl_reject(op, "its input is not complex");
    const tn_tensor* real = tfl_real_part(builder, pairs);
    if (op->kind == TFL_REAL_PART) return real;
    const tn_tensor* imaginary = tfl_real_part(
        builder, tn_build_binary_scalar(builder, TN_BINARY_SHIFT_RIGHT, pairs, HALF_BITS));
    if (op->kind == TFL_IMAGINARY_PART) return imaginary;
    return magnitude(builder, (complex_tensor){real, imaginary});
}
