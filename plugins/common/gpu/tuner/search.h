/// Measuring what is not known yet. A search only adds rows, and the job's recipe is then built
/// from the rows, just as another process would build it.
#ifndef TENON_GPU_TUNER_SEARCH_H
#define TENON_GPU_TUNER_SEARCH_H

#include "op.h"

/// Searches the job's algorithms and tiles, then the winner's local sizes, at the host's level and
/// for as long as the host agrees.
tn_status gpu_search_job(gpu_device* device, const gpu_job* job, tn_message* why);

#endif
