#include "preprocessing/samples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/numerics/quantize.h>

#include "base/elements.h"
#include "base/report.h"
#include "files/audio.h"

enum {
    DEFAULT_SAMPLE_RATE = 16000,
    MAX_MEL_BANDS = 128,
    MAX_FREQUENCY_BINS = 1025,
    MIN_CLIP_SAMPLES = 8000,
};

/// The samples run along the one axis of a fixed size above 1, or else the last symbolic one.
static bool find_time_axis(const tn_tensor* tensor, uint32_t* out_axis) {
    uint32_t fixed = 0;
    bool symbolic = false;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const int64_t size = tensor->dims[axis];
        if (size == 0) return false;
        if (size > 1 || (size < 0 && !fixed)) *out_axis = axis;
        fixed += size > 1;
        symbolic |= size < 0;
    }
    const bool real = tn_dtype_is_float(tensor->dtype) || tn_is_quantized(tensor);
    return real && (fixed == 1 || (fixed == 0 && symbolic));
}

/// A short fixed axis beside a symbolic one holds bands, and the symbolic one time. The first axis
/// is more often a batch of short windows, so only the fewest bands count beside it.
static bool has_bands(const tn_tensor* tensor, int64_t length) {
    for (uint32_t axis = 0; axis < tensor->rank && length > 0; axis++) {
        const int64_t most = axis == 0 ? MAX_MEL_BANDS : MAX_FREQUENCY_BINS;
        if (tensor->dims[axis] < 0 && length <= most) return true;
    }
    // Samples have a batch and channels beside them at most.
    const uint32_t rank = tensor->rank;
    return rank > 3 && tensor->dims[rank - 1] < 0 && tensor->dims[rank - 2] < 0;
}

/// Samples lie on both sides of zero, and need steps far finer than 1.
static bool can_hold_samples(const tn_tensor* tensor) {
    if (!tn_is_quantized(tensor)) return true;
    const tn_range range = tn_dtype_range(tensor->dtype);
    const double below = tn_zero_point_at(tensor, 0) - (double)range.min;
    const double above = (double)range.max - tn_zero_point_at(tensor, 0);
    return tn_scale_at(tensor, 0) <= 1.0F / 32 && below * 3 >= above && above * 3 >= below;
}

/// Keras names an input after its first layer, which may be the one that computes the features.
static bool is_named_features(const tn_tensor* tensor, int64_t length) {
    static const char* const words[] = {"spectr", "mfcc", "fbank", "logmel", "cepstr", "feat"};
    const char* name = name_of(tensor);
    if (strstr(name, "_input") && length >= MIN_CLIP_SAMPLES) return false;
    for (size_t i = 0; i < TN_COUNT(words); i++) {
        if (strcasestr(name, words[i])) return true;
    }
    const char* mel = strcasestr(name, "mel");
    return mel && (mel == name || mel[-1] == '_') && strchr("s_:", mel[3]);
}

/// A short row is a window of samples or a flattened spectrogram, such as 49x40. Windows have round
/// lengths, and whoever states a rate means samples.
static bool may_be_flat_features(const input_recipe* recipe, int64_t length) {
    const bool is_round = length % 100 == 0 || (length & (length - 1)) == 0;
    return length > 0 && length < MIN_CLIP_SAMPLES && !is_round && !recipe->sample_rate;
}

/// Why the input is plainly not a waveform; NULL if it may be one.
static const char* find_objection(const input_recipe* recipe, const tn_tensor* tensor,
                                  uint32_t* out_axis) {
    if (!find_time_axis(tensor, out_axis)) return "its shape and type";
    if (!can_hold_samples(tensor)) return "its quantization, which cannot hold -1 to 1";
    if (recipe->is_waveform) return NULL;
    if (recipe->is_features) return "the model's preprocessor_config.json";
    if (has_bands(tensor, tensor->dims[*out_axis])) return "its shape";
    return is_named_features(tensor, tensor->dims[*out_axis]) ? "its name" : NULL;
}

/// As wav2vec 2.0's feature extractor does, with its epsilon.
static void standardise(sound* mono) {
    double mean = 0;
    double variance = 0;
    const double count = (double)mono->count;
    for (int64_t i = 0; i < mono->count; i++) mean += mono->samples[i] / count;
    for (int64_t i = 0; i < mono->count; i++) variance += pow(mono->samples[i] - mean, 2) / count;
    for (int64_t i = 0; i < mono->count; i++) {
        mono->samples[i] = (float)((mono->samples[i] - mean) / sqrt(variance + 1e-7));
    }
}

static tn_status store(const sound* mono, uint32_t time_axis, tn_tensor* tensor, tn_message* why) {
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] < 0) tensor->dims[axis] = axis == time_axis ? mono->count : 1;
    }
    TN_TRY(tensor_allocate(tensor, why));
    for (int64_t i = 0; i < tensor->dims[time_axis]; i++) {
        element_set_real(tensor, i, i < mono->count ? mono->samples[i] : 0);
    }
    return TN_OK;
}

tn_status audio_to_input(file_contents* file, const input_recipe* recipe, tn_tensor* tensor,
                         tn_message* why) {
    uint32_t axis = 0;
    const char* objection = find_objection(recipe, tensor, &axis);
    const uint32_t rate = recipe->sample_rate ? recipe->sample_rate : DEFAULT_SAMPLE_RATE;
    double wanted = 1;  // The file must prove to be audio before the objection counts.
    if (!objection) wanted = tensor->dims[axis] < 0 ? INFINITY : (double)tensor->dims[axis];
    sound mono;
    tn_status status = audio_decode(file, rate, fmax(wanted, 2 * MIN_CLIP_SAMPLES), &mono, why);
    if (status == TN_OK && objection) {
        tn_message shape;
        status =
            tn_fail(why, TN_INVALID,
                    "input \"%s\" (%s) is not one row of samples like %s, to judge by %s. If it "
                    "takes a spectrogram or other features, compute them as in the model's "
                    "training, and give a .npy file.",
                    name_of(tensor), tn_symbols_describe(&recipe->symbols, tensor, &shape),
                    file->path, objection);
    }
    if (status == TN_OK && (double)mono.count > 2 * wanted &&
        may_be_flat_features(recipe, tensor->dims[axis])) {
        status = tn_fail(why, TN_INVALID,
                         "input \"%s\" would hold only the first %g s of %s, so it likely takes a "
                         "spectrogram or other features. Give those as a .npy file; or, if it does "
                         "take samples, give their --sample-rate.",
                         name_of(tensor), wanted / rate, file->path);
    }
    if (status == TN_OK && (double)mono.count > wanted) {
        notice("input \"%s\" takes only the first %g s of %s.", name_of(tensor), wanted / rate,
               file->path);
        mono.count = (int64_t)wanted;
    }
    if (status == TN_OK && recipe->standardises) standardise(&mono);
    if (status == TN_OK) status = store(&mono, axis, tensor, why);
    free(mono.samples);
    return status;
}
