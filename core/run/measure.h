/// Timing each backend on a model, so that placement need not rely on estimates.
#ifndef TENON_CORE_MEASURE_H
#define TENON_CORE_MEASURE_H

#include "compile/program.h"

/// As `tn_program_create`, after running the model on each backend or finding such timings in the
/// store.
tn_status tn_program_create_measured(tn_backend_set* backend_set, const tn_request* request,
                                     tn_program** out_program, tn_message* why);

#endif
