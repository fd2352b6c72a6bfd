/// Audio files, through libsndfile and libsamplerate.
#ifndef TENON_CLI_FILES_AUDIO_H
#define TENON_CLI_FILES_AUDIO_H

#include <tenon/tensor.h>

/// Gives `tensor`, which arrives as the input that the model wants, the sound as mono samples from
/// -1 to 1 at `rate` Hz, cut or padded with silence. `TN_UNSUPPORTED` if the file is not audio, or
/// the build has none.
tn_status audio_to_input(const char* path, uint32_t rate, tn_tensor* tensor, tn_message* why);

#endif
