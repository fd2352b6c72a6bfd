/// Deciding whether one candidate is really faster than another, on a device whose speed drifts
/// with its clock, its temperature and its other users.
#ifndef TENON_GPU_TUNER_DUEL_H
#define TENON_GPU_TUNER_DUEL_H

#include "tuner/bench.h"

/// Launches that have run on the bench.
typedef struct gpu_duellist {
    const gpu_launch* launches;
    uint32_t count;
} gpu_duellist;

typedef enum gpu_outcome {
    GPU_FAR_BEHIND,
    GPU_CLOSE,  ///< The holder stays, but might lose to the challenger with better local sizes.
    GPU_WINS,
} gpu_outcome;

/// Times the two in turns, and gives the challenger's outcome.
tn_status gpu_duel(gpu_bench* bench, gpu_duellist holder, gpu_duellist challenger,
                   gpu_outcome* out_outcome, tn_message* why);

#endif
