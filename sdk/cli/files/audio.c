#include "files/audio.h"

#ifdef TENON_AUDIO

#include <math.h>
#include <samplerate.h>
#include <sndfile.h>
#include <stdlib.h>

#include "base/allocation.h"
#include "base/elements.h"
#include "base/report.h"

enum { BLOCK_FRAMES = 4096 };

typedef struct sound {
    float* samples;
    int64_t count;
} sound;

/// Averages the channels. It reads by blocks, as a header's frame count may be unknown or wrong.
static sound read_mono(SNDFILE* file, int channels, double max_frames) {
    float* block = allocate(BLOCK_FRAMES, (size_t)channels * sizeof *block);
    sound mono = {allocate(BLOCK_FRAMES, sizeof(float)), 0};
    int64_t capacity = BLOCK_FRAMES;
    while ((double)mono.count < max_frames) {
        const sf_count_t frames = sf_readf_float(file, block, BLOCK_FRAMES);
        if (frames <= 0) break;
        if (mono.count + frames > capacity) {
            capacity *= 2;
            mono.samples = reallocate(mono.samples, (size_t)capacity, sizeof(float));
        }
        for (sf_count_t frame = 0; frame < frames; frame++) {
            float sum = 0;
            for (int i = 0; i < channels; i++) sum += block[frame * channels + i];
            mono.samples[mono.count++] = sum / (float)channels;
        }
    }
    free(block);
    return mono;
}

static tn_status resample(const char* path, double ratio, sound* mono, tn_message* why) {
    if (ratio == 1) return TN_OK;
    if (!src_is_valid_ratio(ratio)) {
        return tn_fail(why, TN_INVALID, "the sample rate of %s is too far from the model's.", path);
    }
    SRC_DATA conversion = {
        .data_in = mono->samples,
        .input_frames = mono->count,
        .output_frames = (long)ceil((double)mono->count * ratio),
        .src_ratio = ratio,
    };
    conversion.data_out = allocate((size_t)conversion.output_frames, sizeof(float));
    const int error = src_simple(&conversion, SRC_SINC_BEST_QUALITY, 1);
    free(mono->samples);
    *mono = (sound){conversion.data_out, conversion.output_frames_gen};
    if (!error) return TN_OK;
    return tn_fail(why, TN_INVALID, "cannot resample %s: %s", path, src_strerror(error));
}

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

static tn_status convert(SNDFILE* file, const SF_INFO* info, const char* path, uint32_t rate,
                         tn_tensor* tensor, tn_message* why) {
    uint32_t axis = 0;
    if (!find_time_axis(tensor, &axis)) {
        tn_tensor_text shape;
        return tn_fail(why, TN_INVALID,
                       "input \"%s\" needs %s, which is not one row of samples like %s. "
                       "Give it a .npy file.",
                       name_of(tensor), tn_tensor_describe(tensor, &shape), path);
    }
    const double ratio = (double)rate / info->samplerate;
    const double wanted = tensor->dims[axis] < 0 ? INFINITY : (double)tensor->dims[axis];
    // One block more than is wanted covers the resampler's filter.
    sound mono = read_mono(file, info->channels, wanted / ratio + BLOCK_FRAMES);
    tn_status status = mono.count ? resample(path, ratio, &mono, why)
                                  : tn_fail(why, TN_INVALID, "%s holds no samples.", path);
    if (status == TN_OK && (double)mono.count > wanted) {
        notice("input \"%s\" takes only the first %g s of %s.", name_of(tensor), wanted / rate,
               path);
    }
    if (status == TN_OK) status = store(&mono, axis, tensor, why);
    free(mono.samples);
    return status;
}

tn_status audio_to_input(const char* path, uint32_t rate, tn_tensor* tensor, tn_message* why) {
    SF_INFO info = {0};
    SNDFILE* file = sf_open(path, SFM_READ, &info);
    if (!file) {
        const bool foreign = sf_error(NULL) == SF_ERR_UNRECOGNISED_FORMAT;
        return tn_fail(why, foreign ? TN_UNSUPPORTED : TN_INVALID, "cannot read %s as audio: %s",
                       path, sf_strerror(NULL));
    }
    const tn_status status = convert(file, &info, path, rate, tensor, why);
    sf_close(file);
    return status;
}

#else

tn_status audio_to_input(const char* path, uint32_t rate, tn_tensor* tensor, tn_message* why) {
    (void)rate, (void)tensor;
    return tn_decline(why,
                      "%s: this build has no audio; it needs libsndfile1-dev and "
                      "libsamplerate0-dev.",
                      path);
}

#endif
