#include "demo/log_mel.h"

#include <math.h>
#include <stdlib.h>
#include <tenon/build_ops.h>

#include "base/allocation.h"

enum { WINDOW = 400, BINS = WINDOW / 2 + 1 };

/// Slaney's scale is linear up to 1 kHz, which is mel 15. From there 27 mels make a factor of 6.4.
static const double knee_hz = 1000;
static const double knee_mel = 15;

static double mel_from_hz(double hz) {
    if (hz < knee_hz) return hz * knee_mel / knee_hz;
    return knee_mel + 27 * log(hz / knee_hz) / log(6.4);
}

static double hz_from_mel(double mel) {
    if (mel < knee_mel) return mel * knee_hz / knee_mel;
    return knee_hz * pow(6.4, (mel - knee_mel) / 27);
}

/// Triangles of unit area, evenly spaced in mels from 0 to half the sample rate.
static const tn_tensor* mel_filters(tn_builder* builder) {
    float* weights = allocate(LOG_MEL_BANDS * BINS, sizeof *weights);
    const double spacing = mel_from_hz(LOG_MEL_RATE / 2.0) / (LOG_MEL_BANDS + 1);
    for (int band = 0; band < LOG_MEL_BANDS; band++) {
        const double low = hz_from_mel(band * spacing);
        const double peak = hz_from_mel((band + 1) * spacing);
        const double high = hz_from_mel((band + 2) * spacing);
        for (int bin = 0; bin < BINS; bin++) {
            const double hz = (double)bin * LOG_MEL_RATE / WINDOW;
            const double height = fmin((hz - low) / (peak - low), (high - hz) / (high - peak));
            weights[band * BINS + bin] = (float)(fmax(height, 0) * 2 / (high - low));
        }
    }
    const int64_t dims[] = {LOG_MEL_BANDS, BINS};
    const tn_tensor* filters = tn_build_constant(builder, TN_F32, 2, dims, weights);
    free(weights);
    return filters;
}

/// The square of the real (`wave` is cos) or imaginary (sin) part of the Hann-windowed DFT.
static const tn_tensor* squared_part(tn_builder* builder, const tn_tensor* signal,
                                     double (*wave)(double)) {
    float* weights = allocate(BINS * WINDOW, sizeof *weights);
    for (int bin = 0; bin < BINS; bin++) {
        for (int tap = 0; tap < WINDOW; tap++) {
            const double angle = 2 * M_PI * tap / WINDOW;
            weights[bin * WINDOW + tap] = (float)((1 - cos(angle)) / 2 * wave(angle * bin));
        }
    }
    const int64_t dims[] = {BINS, 1, WINDOW, 1};
    const tn_tensor* inputs[] = {signal, tn_build_constant(builder, TN_F32, 4, dims, weights)};
    free(weights);
    const tn_conv_desc conv = {sizeof conv, 1, .strides = {1, LOG_MEL_HOP}, .dilations = {1, 1}};
    const tn_tensor* part = tn_build_op(builder, TN_OP_CONV2D, &conv, 2, inputs);
    return tn_build_binary(builder, TN_BINARY_MUL, part, part);
}

/// [1, 1, frames, bins]
static const tn_tensor* power_spectrum(tn_builder* builder, const tn_tensor* audio) {
    builder->origin(builder, "pad");
    const tn_pad_desc pad = {sizeof pad, TN_PAD_REFLECT, {WINDOW / 2}, {WINDOW / 2}};
    const tn_tensor* padded = tn_build_op(builder, TN_OP_PAD, &pad, 1, &audio);
    const int64_t dims[] = {1, 1, LOG_MEL_SAMPLES + WINDOW, 1};
    const tn_tensor* signal = tn_build_reshape(builder, padded, 4, dims);
    builder->origin(builder, "dft_real");
    const tn_tensor* real = squared_part(builder, signal, cos);
    builder->origin(builder, "dft_imaginary");
    const tn_tensor* imaginary = squared_part(builder, signal, sin);
    builder->origin(builder, "power");
    const tn_tensor* power = tn_build_binary(builder, TN_BINARY_ADD, real, imaginary);
    return tn_build_narrow(builder, power, 2, 0, LOG_MEL_FRAMES);
}

static void emit(tn_source* source, tn_builder* builder) {
    (void)source;
    const tn_tensor* power = power_spectrum(builder, builder->input(builder, 0));
    builder->origin(builder, "mel");
    const tn_tensor* x = tn_build_matmul(builder, power, mel_filters(builder), true);

    builder->origin(builder, "log10");
    x = tn_build_binary_scalar(builder, TN_BINARY_ADD, x, 1e-10);
    x = tn_build_unary(builder, TN_UNARY_LOG, x);
    x = tn_build_binary_scalar(builder, TN_BINARY_MUL, x, M_LOG10E);

    builder->origin(builder, "floor");
    const tn_tensor* peak = tn_build_reduce(builder, TN_REDUCE_MAX, x, 0xF, true);
    const tn_tensor* least = tn_build_binary_scalar(builder, TN_BINARY_SUB, peak, 8);
    x = tn_build_binary(builder, TN_BINARY_MAX, x, least);

    builder->origin(builder, "normalise");
    x = tn_build_binary_scalar(builder, TN_BINARY_ADD, x, 4);
    x = tn_build_binary_scalar(builder, TN_BINARY_MUL, x, 0.25);
    builder->origin(builder, "bands_first");
    builder->output(builder, 0, tn_build_transpose(builder, x, 4, (const int32_t[]){0, 3, 1, 2}));
}

tn_source* log_mel_source(void) {
    static const tn_tensor audio = {sizeof audio, TN_F32, 1, .dims = {LOG_MEL_SAMPLES},
                                    .name = "audio"};
    static const tn_tensor log_mel = {sizeof log_mel, TN_F32, 4,
                                      .dims = {1, LOG_MEL_BANDS, 1, LOG_MEL_FRAMES},
                                      .name = "log_mel"};
    static const tn_tensor* const inputs[] = {&audio};
    static const tn_tensor* const outputs[] = {&log_mel};
    static tn_source source = {
        .struct_size = sizeof source,
        .input_count = 1,
        .output_count = 1,
        .inputs = inputs,
        .outputs = outputs,
        .emit = emit,
    };
    return &source;
}
