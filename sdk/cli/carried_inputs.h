/// What the command gives to carried inputs: their first state, and the same size for each run.
#ifndef TENON_CLI_CARRIED_INPUTS_H
#define TENON_CLI_CARRIED_INPUTS_H

#include "session.h"

/// The output that is carried to input `index`; -1 if there is none.
int32_t carried_output(const cli_session* session, uint32_t index);

/// Chooses the sizes that are still symbolic in `tensor`, for input `index`, where the model tells:
/// a head has the size that its config gives, and a cache that is carried starts empty.
tn_status carried_choose_sizes(const cli_session* session, uint32_t index, tn_tensor* tensor,
                               tn_message* why);

/// After a run, cuts the states that it made longer back to their lengths in `inputs`. False if
/// that does not give every state its shape again.
bool carried_cut_back(const cli_session* session, const tn_tensor* inputs);

#endif
