/// A reproducer as the one case of a conformance run.
#ifndef TENON_CONFORMANCE_REPLAY_H
#define TENON_CONFORMANCE_REPLAY_H

#include "../rig.h"

/// Child: runs the reproducer that the rig's settings name.
void replay_run(rig* owner, case_result* result);

#endif
