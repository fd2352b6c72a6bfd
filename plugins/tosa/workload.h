/// A partition as one workload: a TOSA file, which each run hands to the reference model.
#ifndef TOSA_WORKLOAD_H
#define TOSA_WORKLOAD_H

#include "run/program.h"

typedef struct tosa_device {
    tn_device base;
    const char* keep;  ///< The folder that gets a copy of each file, or NULL.
    tosa_program program;
} tosa_device;

tn_status tosa_create_workload(tn_device* device, const tn_graph* group, tn_workload** out_workload,
                               tn_message* why);

#endif
