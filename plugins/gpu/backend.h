/// The parts of a `tn_plugin` that are the same for every GPU backend.
#ifndef TENON_GPU_BACKEND_H
#define TENON_GPU_BACKEND_H

#include "device.h"

tn_status gpu_supports(tn_device* device, const tn_node* node, tn_message* why);
tn_status gpu_create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why);

const void* gpu_extension(const char* id);

// For the files that make up the above.

extern const tn_memory_extension gpu_memory_extension;
extern const tn_grouping_extension gpu_grouping_extension;
extern const tn_cost_extension gpu_cost_extension;

#endif
