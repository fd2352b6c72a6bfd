/// Going through a model's plan, or those of its stages, with the values that each starts from.
#ifndef TENON_CLI_MODEL_WALK_H
#define TENON_CLI_MODEL_WALK_H

#include <conformance/reproducer/walk.h>

#include "session.h"

/// Embed it as the first member of a struct.
typedef struct model_walk model_walk;
struct model_walk {
    /// Whether to visit this turn of a stage.
    bool (*wants_turn)(model_walk* self, uint64_t turn);
    /// `steps` has the values of its plan's sources. `stage` is NULL for a model without stages.
    tn_status (*visit)(model_walk* self, const plan_walk* steps, const tn_stage_report* stage,
                       tn_message* why);
    bool is_done;  ///< `visit` sets it to end the walk.
};

/// The session's context has `inputs` set. A model with stages is run, and each stage is visited
/// when the run reaches it.
tn_status model_walk_run(model_walk* self, const cli_session* session, const comparison* setup,
                         const tn_tensor* inputs, tn_message* why);

#endif
