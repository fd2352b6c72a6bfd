/// Whisper's log-mel front end, as a model built through the public graph API.
#ifndef TENON_CLI_DEMO_LOG_MEL_H
#define TENON_CLI_DEMO_LOG_MEL_H

#include <tenon/builder.h>

enum {
    LOG_MEL_RATE = 16000,
    LOG_MEL_SAMPLES = 30 * LOG_MEL_RATE,
    LOG_MEL_HOP = 160,
    LOG_MEL_FRAMES = LOG_MEL_SAMPLES / LOG_MEL_HOP,
    LOG_MEL_BANDS = 80,
};

/// "audio" [LOG_MEL_SAMPLES] -> "log_mel" [1, LOG_MEL_BANDS, 1, LOG_MEL_FRAMES], both f32.
tn_source* log_mel_source(void);

#endif
