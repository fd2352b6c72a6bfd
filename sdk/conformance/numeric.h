/// Running one numeric case.
#ifndef TENON_CONFORMANCE_NUMERIC_H
#define TENON_CONFORMANCE_NUMERIC_H

#include "trial.h"

void numeric_run(rig* owner, const test_case* test, case_result* result);

/// Compiles `d` on the plugin with `options`, runs it once and judges it. In a graph of several
/// nodes, those that the plugin declines run on the reference backend. False if the plugin
/// declined it all, which makes the outcome `OUTCOME_UNSUPPORTED`, or failed.
bool numeric_try(rig* owner, const draft* d, const tn_compile_options* options,
                 case_result* result);

/// Whether the plugin takes the case as it is, without lowering, and has work to do in it.
bool numeric_is_native(rig* owner, const test_case* test);
/// The same for a case of any series, size or level.
bool numeric_is_taken(rig* owner, const test_case* test);

/// Whether that holds for any case at all.
bool numeric_runs_anything(rig* owner);

#endif
