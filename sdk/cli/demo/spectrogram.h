/// The log-mel features as a picture.
#ifndef TENON_CLI_DEMO_SPECTROGRAM_H
#define TENON_CLI_DEMO_SPECTROGRAM_H

#include <tenon/status.h>

#define SPECTROGRAM_NAME "spectrogram.png"

/// Draws the network's output as a PNG: time to the right, pitch upward, loud parts bright. The
/// silence that pads a short sound is left out. `TN_UNSUPPORTED` in a build without pictures.
tn_status spectrogram_write(const char* path, const float* features, tn_message* why);

/// Has the command remove the picture that an earlier demo left in `directory`, unless it reads it.
void spectrogram_retire(const char* directory);

#endif
