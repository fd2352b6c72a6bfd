#include "demo/tune.h"

#include <math.h>

#include "demo/log_mel.h"

enum { NOTE_SAMPLES = LOG_MEL_RATE, HARMONICS = 6 };

/// The opening of the Ode to Joy, in semitones above middle C.
static const int melody[LOG_MEL_SAMPLES / NOTE_SAMPLES] = {
    4, 4, 5, 7, 7, 5, 4, 2, 0, 0, 2, 4, 4, 2, 2, 4, 4, 5, 7, 7, 5, 4, 2, 0, 0, 2, 4, 2, 0, 0,
};

static double pluck(int semitones, double seconds) {
    const double hz = 261.63 * exp2(semitones / 12.0);
    const double attack = fmin(seconds / 0.02, 1);
    const double decay = exp(-1.5 * seconds);
    double amplitude = 0.2 * attack * decay * decay;
    double sum = 0;
    for (int harmonic = 1; harmonic <= HARMONICS; harmonic++) {
        amplitude *= decay;
        sum += amplitude / harmonic * sin(2 * M_PI * hz * harmonic * seconds);
    }
    return sum;
}

/// Its frequency swings between 2.5 and 6.5 kHz; the phase is the integral of that.
static double siren(double seconds) {
    const double period = 7.5;
    return 0.03 * sin(2 * M_PI * 4500 * seconds - 2000 * period * sin(2 * M_PI * seconds / period));
}

void tune_synthesise(float* out_samples) {
    for (int i = 0; i < LOG_MEL_SAMPLES; i++) {
        const double note =
            pluck(melody[i / NOTE_SAMPLES], (double)(i % NOTE_SAMPLES) / LOG_MEL_RATE);
        out_samples[i] = (float)(note + siren((double)i / LOG_MEL_RATE));
    }
}
