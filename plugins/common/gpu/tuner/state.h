/// What the tuner keeps for an open device.
#ifndef TENON_GPU_TUNER_STATE_H
#define TENON_GPU_TUNER_STATE_H

#include <tenon/kit/tuning.h>

typedef struct gpu_tuner {
    tn_kit_tuning user;  ///< What was loaded or measured, with the rows of others.
    tn_kit_tuning shipped;
    tn_kit_tuning reported;            ///< The rows that the user has been told are ignored.
    struct gpu_precedent* precedents;  ///< See "varying.h".
} gpu_tuner;

#endif
