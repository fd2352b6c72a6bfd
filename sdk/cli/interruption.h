/// Ends the command on a signal only after its run has stopped, so that a backend with a child
/// process or temporary files can clear them away.
#ifndef TENON_CLI_INTERRUPTION_H
#define TENON_CLI_INTERRUPTION_H

#include <stdatomic.h>
#include <tenon/tenon.h>

/// From now on SIGINT, SIGTERM and SIGHUP cancel the context's run. They still end the process
/// within a second.
void interruption_watch(tn_context* context);

/// From now on those signals only set the result to their number, so that the command can report
/// what it has. The same signal a second time ends the process at once.
const atomic_int* interruption_defer(void);

/// Cancels again if a signal has come. Call it after `tn_context_reset`, which drops a cancel.
void interruption_renew(void);

/// Call it before the context is released. If a signal came, the process ends by it here.
void interruption_end(void);

#endif
