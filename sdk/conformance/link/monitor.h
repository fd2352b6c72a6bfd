/// The child's end of the two streams. It forks, so that one process runs the plugin while the
/// other says how that one ended, and kills it when the parent has gone. Through `ssh`, the parent
/// could do neither.
#ifndef TENON_CONFORMANCE_MONITOR_H
#define TENON_CONFORMANCE_MONITOR_H

#include "../settings.h"

/// Greets the parent, takes its request, and returns in the process that is to run the cases from
/// `*out_first` on. There, standard output is standard error, and standard input is empty. The
/// settings live as long as the process.
void monitor_start(conform_settings* out_settings, size_t* out_first);

#endif
