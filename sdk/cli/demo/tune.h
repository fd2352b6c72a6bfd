/// The sound that the demo analyses when it is given none.
#ifndef TENON_CLI_DEMO_TUNE_H
#define TENON_CLI_DEMO_TUNE_H

/// Writes `LOG_MEL_SAMPLES` samples: plucked notes, with a siren sweeping above them.
void tune_synthesise(float* out_samples);

#endif
