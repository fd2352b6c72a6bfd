/// A reproducer as the one case of a conformance run.
#ifndef TENON_CONFORMANCE_REPLAY_H
#define TENON_CONFORMANCE_REPLAY_H

#include "../rig.h"

#define REPRODUCER_LAYER "reproducer"

/// The cases that `settings` asks for: its reproducer, or else the whole catalogue. The caller
/// frees `cases`.
tn_status catalogue_for(const conform_settings* settings, catalogue* out_catalogue,
                        tn_message* why);

/// Child: runs the reproducer that the rig's settings name.
void replay_run(rig* owner, case_result* result);

#endif
