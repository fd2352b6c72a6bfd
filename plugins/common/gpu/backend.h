/// The parts of a `tn_plugin` that are the same for every GPU backend.
#ifndef TENON_GPU_BACKEND_H
#define TENON_GPU_BACKEND_H

#include "device.h"

/// Fills what `describe_device` is handed, whose size is the core's.
void gpu_report_device(const tn_device_info* info, tn_device_info* out_info);

/// Reads the options and the shipped tuning data. Close the device after a failure too.
tn_status gpu_device_open(gpu_device* device, tn_message* why);
void gpu_device_close(gpu_device* device);

tn_status gpu_supports(tn_device* device, const tn_node* node, tn_message* why);
tn_status gpu_create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why);

const void* gpu_extension(const char* id);

#endif
