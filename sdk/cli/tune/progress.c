#include "tune/progress.h"

#include <math.h>
#include <unistd.h>

#include "base/report.h"
#include "base/timing.h"

/// The line fits 80 columns.
enum { BAR_WIDTH = 20, SUBJECT_WIDTH = 40, REDRAW_MS = 100, LOG_MS = 10000 };

#define CLEAR_LINE "\033[K"

progress_bar progress_start(void) {
    return (progress_bar){isatty(STDERR_FILENO), clock_ms(), -INFINITY, -1};
}

void progress_show(progress_bar* bar, double fraction, const char* subject) {
    const double now = clock_ms();
    const int tenths = (int)(fraction * 10);
    const bool is_stale = subject && now - bar->drawn_ms >= (bar->on_terminal ? REDRAW_MS : LOG_MS);
    if (tenths == bar->drawn_tenths && !is_stale) return;
    if (subject) bar->drawn_ms = now;
    bar->drawn_tenths = tenths;

    char cells[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++) cells[i] = i < (int)(fraction * BAR_WIDTH) ? '#' : '-';
    char label[SUBJECT_WIDTH + 2] = "";
    if (subject) snprintf(label, sizeof label, " %s", subject);
    const int seconds = (int)((now - bar->start_ms) / 1000);
    fprintf(stderr, "[%s] %3d%% %d:%02d", cells, (int)(fraction * 100), seconds / 60, seconds % 60);
    print_untrusted(label, stderr);
    fputs(bar->on_terminal ? CLEAR_LINE "\r" : "\n", stderr);
}

void progress_end(const progress_bar* bar) {
    if (bar->on_terminal) fputs(CLEAR_LINE, stderr);
}
