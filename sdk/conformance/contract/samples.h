/// Choosing the numeric cases that a contract check tries.
#ifndef TENON_CONFORMANCE_CONTRACT_SAMPLES_H
#define TENON_CONFORMANCE_CONTRACT_SAMPLES_H

#include "draft.h"
#include "rig.h"

/// Runs the check of `test` on its samples from its layer, until one fails. False without any.
bool samples_run(rig* owner, const test_case* test, case_result* result);

/// About how many elements a case reads, or products it adds.
double draft_work(const draft* d);

/// The most work in a small sample: a millisecond of plain loops.
enum { SMALL_WORK = 200000 };

#endif
