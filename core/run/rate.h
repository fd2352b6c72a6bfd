/// Timing a backend without estimates against the plan that does without it.
#ifndef TENON_CORE_RATE_H
#define TENON_CORE_RATE_H

#include "compile/program.h"

/// As `tn_program_create`, after rating each backend that needs it and has no rating yet.
tn_status tn_program_create_rated(tn_backend_set* backend_set, const tn_request* request,
                                  tn_program** out_program, tn_message* why);

#endif
