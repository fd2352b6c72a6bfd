#include "demo/spectrogram.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/allocation.h"
#include "demo/log_mel.h"
#include "files/bytes.h"
#include "files/picture.h"
#include "files/writing.h"

enum { WIDTH = 1500, HEIGHT = LOG_MEL_BANDS * 5 };

/// From black through purple and orange to pale yellow, steadily brighter.
static const uint8_t palette[][3] = {
    {0, 0, 8}, {60, 16, 110}, {140, 40, 128}, {222, 72, 104}, {254, 160, 110}, {252, 252, 190},
};

static void paint(float level, uint8_t* out_rgb) {
    const size_t last = TN_COUNT(palette) - 1;
    const float position = fminf(fmaxf(level, 0), 1) * (float)last;
    const size_t below = position < (float)last ? (size_t)position : last - 1;
    for (int channel = 0; channel < 3; channel++) {
        const float from = palette[below][channel];
        const float to = palette[below + 1][channel];
        out_rgb[channel] = (uint8_t)lrintf(from + (position - (float)below) * (to - from));
    }
}

/// The frames up to the last that rises above `silence`.
static int sounding_frames(const float* features, float silence) {
    int frames = 1;
    for (int i = 0; i < LOG_MEL_BANDS * LOG_MEL_FRAMES; i++) {
        const int frame = i % LOG_MEL_FRAMES;
        if (features[i] > silence && frame >= frames) frames = frame + 1;
    }
    return frames;
}

tn_status spectrogram_write(const char* path, const float* features, tn_message* why) {
    float low = INFINITY;
    float high = -INFINITY;
    for (int i = 0; i < LOG_MEL_BANDS * LOG_MEL_FRAMES; i++) {
        low = fminf(low, features[i]);
        high = fmaxf(high, features[i]);
    }
    const int frames = sounding_frames(features, low);
    uint8_t* rgb = allocate(WIDTH * HEIGHT, 3);
    for (int y = 0; y < HEIGHT; y++) {
        const float* band = features + (HEIGHT - 1 - y) * LOG_MEL_BANDS / HEIGHT * LOG_MEL_FRAMES;
        for (int x = 0; x < WIDTH; x++) {
            const float level = high > low ? (band[x * frames / WIDTH] - low) / (high - low) : 0;
            paint(level, rgb + (y * WIDTH + x) * 3);
        }
    }
    const tn_status status = picture_write(path, rgb, WIDTH, HEIGHT, why);
    free(rgb);
    return status;
}

/// A user's picture of that name would need this very size, and stb's way to start its pixels.
static bool is_from_demo(const char* path) {
    uint8_t start[43];
    struct stat facts;
    FILE* stream = lstat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL;
    if (!stream) return false;
    const file_contents file = {path, start, fread(start, 1, sizeof start, stream)};
    fclose(stream);
    return file_number(&file, 16, 4, true) == WIDTH && file_number(&file, 20, 4, true) == HEIGHT &&
           FILE_HAS(&file, 37, "IDAT\x78\x5E");
}

void spectrogram_retire(const char* directory) {
    char* path = format_text("%s/" SPECTROGRAM_NAME, directory);
    if (is_from_demo(path)) (void)file_retire(path, &(tn_message){""});
    free(path);
}
