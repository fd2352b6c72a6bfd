/// A reproducer as a case of a conformance run.
#ifndef TENON_CONFORMANCE_REPLAY_H
#define TENON_CONFORMANCE_REPLAY_H

#include "../rig.h"

/// Child: runs the reproducer that the rig's settings name, or `test` from such a bundle.
void replay_run(rig* owner, const test_case* test, case_result* result);

#endif
