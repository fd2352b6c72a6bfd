/// The parent's side of a conformance run. It never loads the plugin: cases run in tenon-host,
/// which is restarted after a crash or a hang.
#ifndef TENON_CONFORMANCE_SUPERVISOR_H
#define TENON_CONFORMANCE_SUPERVISOR_H

#include "link/connection.h"

typedef struct supervisor supervisor;
struct supervisor {
    const conform_settings* settings;
    const catalogue* cases;
    route way;
    double time_limit;  ///< Seconds for a case, or for one step of a contract check.
    bool fails_fast;    ///< The run ends at the first failure.
    /// Gets each selected case, in order. Its texts end in a NUL, but may hold any other byte.
    void (*report)(supervisor* self, const test_case* test, const case_result* result);

    plugin_identity plugin;  ///< All zero until the plugin has loaded. Its texts are as above.
};

/// Fails where cases cannot be run, perhaps after some were, and with `TN_CANCELLED` once it is
/// interrupted. A plugin that crashes or hangs while it is loaded is reported as the case
/// "contract/load".
tn_status supervisor_run(supervisor* self, tn_message* why);

#endif
