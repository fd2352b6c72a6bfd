#include "files/audio.h"

#ifdef TENON_AUDIO

#include <math.h>
#include <samplerate.h>
#include <sndfile.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocation.h"
#include "files/audio_length.h"

enum { BLOCK_FRAMES = 4096 };

typedef struct memory_stream {
    file_contents bytes;
    sf_count_t position;
} memory_stream;

static sf_count_t stream_length(void* user) {
    return (sf_count_t)((memory_stream*)user)->bytes.size;
}

static sf_count_t stream_tell(void* user) {
    return ((memory_stream*)user)->position;
}

static sf_count_t stream_seek(sf_count_t offset, int whence, void* user) {
    memory_stream* stream = user;
    sf_count_t target = whence == SEEK_END ? stream_length(user) : 0;
    if (whence == SEEK_CUR) target = stream->position;
    if (__builtin_add_overflow(target, offset, &target) || target < 0) return -1;
    return stream->position = target;
}

static sf_count_t stream_read(void* data, sf_count_t count, void* user) {
    memory_stream* stream = user;
    const sf_count_t left = stream_length(user) - stream->position;
    if (count > left) count = left;
    if (count <= 0) return 0;
    memcpy(data, stream->bytes.data + stream->position, (size_t)count);
    stream->position += count;
    return count;
}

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

static tn_status truncated(const file_contents* file, tn_message* why) {
    return tn_fail(why, TN_INVALID, "%s is truncated or damaged: its sound ends early.",
                   file->path);
}

/// Whether a FLAC file has all the samples that it states, of which `count` were read. One that was
/// streamed states none, and the decoder only logs that it lost its place.
static bool flac_is_whole(SNDFILE* audio, const SF_INFO* info, int64_t count, double max_frames) {
    if (info->frames == SF_COUNT_MAX) {
        char log[4096] = "";
        sf_command(audio, SFC_GET_LOG_INFO, log, sizeof log);
        return !strstr(log, "LOST_SYNC");
    }
    if (count >= info->frames) return true;
    return (double)count >= max_frames && sf_seek(audio, info->frames - 1, SEEK_SET) >= 0;
}

tn_status audio_decode(file_contents* file, uint32_t rate, double wanted, sound* out_sound,
                       tn_message* why) {
    *out_sound = (sound){0};
    if (!audio_settle_length(file)) return truncated(file, why);
    memory_stream stream = {*file};
    SF_VIRTUAL_IO calls = {stream_length, stream_seek, stream_read, NULL, stream_tell};
    SF_INFO info = {0};
    SNDFILE* audio = sf_open_virtual(&calls, SFM_READ, &info, &stream);
    if (!audio) {
        const bool foreign = sf_error(NULL) == SF_ERR_UNRECOGNISED_FORMAT;
        return tn_fail(why, foreign ? TN_UNSUPPORTED : TN_INVALID, "cannot read %s as audio: %s",
                       file->path, sf_strerror(NULL));
    }
    const double ratio = (double)rate / info.samplerate;
    // One block more than is wanted covers the resampler's filter.
    const double max_frames = wanted / ratio + BLOCK_FRAMES;
    *out_sound = read_mono(audio, info.channels, max_frames);
    const bool is_whole = (info.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_FLAC ||
                          flac_is_whole(audio, &info, out_sound->count, max_frames);
    sf_close(audio);
    if (!is_whole) return truncated(file, why);
    if (!out_sound->count) return tn_fail(why, TN_INVALID, "%s holds no samples.", file->path);
    return resample(file->path, ratio, out_sound, why);
}

#else

tn_status audio_decode(file_contents* file, uint32_t rate, double wanted, sound* out_sound,
                       tn_message* why) {
    (void)rate, (void)wanted;
    *out_sound = (sound){0};
    return tn_decline(why,
                      "%s: this build has no audio; it needs libsndfile1-dev and "
                      "libsamplerate0-dev.",
                      file->path);
}

#endif
