/// Timing a program within a limit, node by node.
#ifndef TENON_CORE_STOPWATCH_H
#define TENON_CORE_STOPWATCH_H

#include "compile/program.h"

typedef struct tn_lap {
    bool is_complete;  ///< False: it was stopped, and the times are of the steps until then.
    double total_ns;
    double* node_ns;  ///< By placement, with a share of its backend's transfers and waits.
} tn_lap;

/// Runs `program` on zeros a few times, and takes each step's least time. A run that takes more
/// than `limit_ns` is cancelled; 0 is no limit. `out_lap` lives in `region`. A backend that fails
/// is blamed.
tn_status tn_time_program(tn_program* program, uint64_t limit_ns, tn_region* region,
                          tn_lap* out_lap, tn_message* why);

#endif
