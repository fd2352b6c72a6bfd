/// Drivers and forks. A driver's threads are not copied by fork(), and a call that waits for one
/// never returns. So a child process never calls a backend that an ancestor has started, unless it
/// runs on the calling threads.
#ifndef TENON_CORE_DRIVERS_H
#define TENON_CORE_DRIVERS_H

#include <stdbool.h>

/// Call it before the backend's first call that may start a driver.
void tn_note_driver_start(const char* id);
/// Whether a process that this one was forked from has started the backend, in any runtime.
bool tn_driver_is_inherited(const char* id);

#endif
