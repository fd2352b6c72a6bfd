// Fourier transforms, as products with a constant matrix, and their windows.
#include <math.h>
#include <tenon/kit/elements.h>

#include "handlers.h"

/// The matrix of a longer transform would take more than 256 MiB in f32.
enum { MAX_LENGTH = 4096, MAX_WINDOW = 1 << 24 };

const tn_tensor* onnx_cosine_window(onnx_call* call) {
    const int64_t size = onnx_int_of(call, call->inputs[0]);
    if (!onnx_require(call, size >= 0 && size <= MAX_WINDOW, "the size must be from 0 to %d",
                      MAX_WINDOW))
        return NULL;
    double terms[3] = {0.5, 0.5, 0};
    if (call->op->variant == ONNX_BLACKMAN) {
        terms[0] = 0.42;
        terms[2] = 0.08;
    } else if (call->op->variant == ONNX_HAMMING) {
        terms[0] = onnx_float(call, "alpha", call->opset < 29 ? 25.0F / 46 : 0.54F);
        terms[1] = onnx_float(call, "beta", call->opset < 29 ? 21.0F / 46 : 0.46F);
    }
    const double period = (double)(onnx_int(call, "periodic", 1) ? size : size - 1);
    const tn_dtype wanted = onnx_type(call, "output_datatype", TN_F32);
    const tn_dtype dtype = tn_dtype_is_float(wanted) ? wanted : TN_F32;
    void* values = onnx_scratch(call, size, tn_dtype_size(dtype));
    if (!values) return NULL;
    for (int64_t index = 0; index < size; index++) {
        const double angle = 2 * M_PI * (double)index / period;
        tn_set_float(dtype, values, index,
                     terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle));
    }
    return tn_build_cast(call->builder, tn_build_constant(call->builder, dtype, 1, &size, values),
                         wanted);
}

typedef struct transform {
    int64_t length;
    bool inverse;
    bool onesided;  ///< Only the bins up to `length` / 2 are written or, if `inverse`, read.
} transform;

/// What input `from` adds to output `to`, as the matrix of a complex factor.
static void twiddle(const transform* self, int64_t from, int64_t to, double out_factor[2][2]) {
    const double angle = 2 * M_PI * (double)(from * to % self->length) / (double)self->length;
    double gain = self->inverse ? 1 / (double)self->length : 1;
    // Each bin of half a spectrum also stands for its mirror image, unless it is its own.
    if (self->inverse && self->onesided && 2 * from % self->length != 0) gain *= 2;
    const double real = gain * cos(angle);
    double imaginary = gain * sin(self->inverse ? angle : -angle);
    // PyTorch exports a phase such that a negative mean gets -pi if its imaginary part is exactly
    // 0, where the model was trained on pi. In ONNX Runtime a rounding error tips it back; so here.
    if (!self->inverse && self->onesided && to == 0) imaginary = -0x1p-60;
    out_factor[0][0] = real;
    out_factor[0][1] = imaginary;
    out_factor[1][0] = -imaginary;
    out_factor[1][1] = real;
}

/// Transforms the last axis but one of `x`; its last holds a real and perhaps an imaginary part.
static const tn_tensor* fourier(const onnx_call* call, const transform* self, const tn_tensor* x) {
    tn_builder* builder = call->builder;
    const int64_t parts_in = builder->guard(builder, tn_tensor_channels(x));
    if (self->length > MAX_LENGTH)
        return onnx_refuse(call, "lengths over %d are not supported", MAX_LENGTH);
    if (!onnx_require_size(call, "the length", self->length, 1) ||
        !onnx_require(call, parts_in == 1 || parts_in == 2,
                      "the last axis must have size 1 or 2")) {
        return NULL;
    }
    const int64_t bins = self->onesided ? self->length / 2 + 1 : self->length;
    const int64_t count_in = self->inverse ? bins : self->length;
    const int64_t count_out = self->inverse ? self->length : bins;
    const int64_t parts_out = self->inverse && self->onesided ? 1 : 2;
    const int64_t columns = count_out * parts_out;
    const tn_dtype dtype = x->dtype == TN_F64 ? TN_F64 : TN_F32;
    void* matrix = onnx_scratch(call, count_in * parts_in * columns, tn_dtype_size(dtype));
    if (!matrix) return NULL;
    for (int64_t from = 0; from < count_in; from++) {
        for (int64_t to = 0; to < count_out; to++) {
            double factor[2][2];
            twiddle(self, from, to, factor);
            for (int64_t part = 0; part < parts_in; part++) {
                const int64_t at = (from * parts_in + part) * columns + to * parts_out;
                tn_set_float(dtype, matrix, at, factor[part][0]);
                if (parts_out == 2) tn_set_float(dtype, matrix, at + 1, factor[part][1]);
            }
        }
    }
    const uint32_t axis = x->rank - 2;
    tn_tensor shape = *x;
    shape.dims[axis] = count_out;
    shape.dims[axis + 1] = parts_out;
    const tn_tensor* rows = reader_pad_axis(
        builder, x, axis, 0, tn_size_difference(builder, count_in, x->dims[axis]), NULL);
    const tn_tensor* factors =
        tn_build_constant(builder, dtype, ONNX_DIMS(count_in * parts_in, columns), matrix);
    const tn_tensor* y = tn_build_matmul(builder, onnx_as_matrix(call, rows, axis), factors, false);
    return tn_build_cast(builder, onnx_reshape_like(call, y, &shape), x->dtype);
}

const tn_tensor* onnx_dft(onnx_call* call) {
    const tn_tensor* x = call->inputs[0];
    const int64_t given = call->inputs[2] ? onnx_int_of(call, call->inputs[2])
                                          : onnx_int(call, "axis", call->opset < 20 ? 1 : -2);
    const uint32_t axis = onnx_axis(call, given, x->rank);
    if (!onnx_require(call, axis + 1 < x->rank, "the last axis is not one of the signal"))
        return NULL;
    transform self = {0, onnx_int(call, "inverse", 0), onnx_int(call, "onesided", 0)};
    if (call->inputs[1]) {
        self.length = onnx_int_of(call, call->inputs[1]);
    } else {
        self.length = call->builder->guard(call->builder, x->dims[axis]);
        if (self.inverse && self.onesided) self.length = 2 * (self.length - 1);
    }
    const tn_tensor* y = fourier(call, &self, onnx_move_axis(call, x, axis, x->rank - 2));
    return y ? onnx_move_axis(call, y, x->rank - 2, axis) : NULL;
}

const tn_tensor* onnx_stft(onnx_call* call) {
    tn_builder* builder = call->builder;
    const tn_tensor* signal = call->inputs[0];
    const tn_tensor* window = call->inputs[2];
    if (signal->rank == 2) signal = reader_insert_axis(builder, signal, 2);
    const int64_t step = onnx_int_of(call, call->inputs[1]);
    const int64_t length =
        call->inputs[3]
            ? onnx_int_of(call, call->inputs[3])
            : builder->guard(builder, window ? tn_size_of(builder, window) : signal->dims[1]);
    if (!onnx_require_rank(call, signal, 3, 3) || !onnx_require_size(call, "frame_step", step, 1) ||
        !onnx_require(call, length >= 1 && !tn_size_is_less(builder, signal->dims[1], length),
                      "a frame does not fit the signal")) {
        return NULL;
    }
    const tn_size slack = tn_size_difference(builder, signal->dims[1], length);
    const tn_size count = tn_size_sum(builder, tn_size_quotient(builder, slack, step), 1);
    const tn_tensor* starts = onnx_ramp(call, count, 0, 2);
    starts = tn_build_binary_scalar(builder, TN_BINARY_MUL, starts, (double)step);
    const tn_tensor* places =
        tn_build_binary(builder, TN_BINARY_ADD, starts, onnx_ramp(call, length, 1, 2));
    const tn_tensor* frames = tn_build_gather(builder, signal, places, 1);
    if (window)
        frames = tn_build_binary(builder, TN_BINARY_MUL, frames,
                                 reader_along_axis(builder, window, 0, 2));
    const transform self = {length, false, onnx_int(call, "onesided", 1)};
    return fourier(call, &self, frames);
}
