/// Audio files, through libsndfile and libsamplerate.
#ifndef TENON_CLI_FILES_AUDIO_H
#define TENON_CLI_FILES_AUDIO_H

#include "files/file.h"

#ifdef TENON_AUDIO
#define AUDIO_IS_BUILT true
#else
#define AUDIO_IS_BUILT false
#endif

/// Mono samples from -1 to 1. The caller frees them.
typedef struct sound {
    float* samples;
    int64_t count;
} sound;

/// Mixes and resamples the file to `rate` Hz. A longer file gives a little more than `wanted`
/// samples, which may be infinite. `TN_UNSUPPORTED` if the file is not audio, or the build has
/// none. It may rewrite `file`.
tn_status audio_decode(file_contents* file, uint32_t rate, double wanted, sound* out_sound,
                       tn_message* why);

#endif
