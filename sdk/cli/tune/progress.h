/// A progress bar on standard error. In a log it is a line for each tenth of the way, and
/// one every ten seconds.
#ifndef TENON_CLI_TUNE_PROGRESS_H
#define TENON_CLI_TUNE_PROGRESS_H

#include <stdbool.h>

typedef struct progress_bar {
    bool on_terminal;
    double start_ms;
    double drawn_ms;   ///< When a subject was last shown.
    int drawn_tenths;  ///< -1 before the first line.
} progress_bar;

progress_bar progress_start(void);
/// `fraction` is from 0 to 1. `subject` may be NULL.
void progress_show(progress_bar* bar, double fraction, const char* subject);
/// Clears the terminal's line.
void progress_end(const progress_bar* bar);

#endif
