/// The CPU backend, which an instruction set's plugin completes with a name and `cpu_levels`.
#ifndef TENON_CPU_BACKEND_H
#define TENON_CPU_BACKEND_H

#include <tenon/plugin.h>

tn_status cpu_describe_device(const tn_host* host, uint32_t index, tn_device_info* out_info,
                              tn_message* why);
tn_status cpu_open_device(const tn_host* host, uint32_t index, tn_device** out_device,
                          tn_message* why);
void cpu_close_device(tn_device* device);
tn_status cpu_supports(tn_device* device, const tn_node* node, tn_message* why);
tn_status cpu_create_workload(tn_device* device, const tn_node* node, tn_workload** out_workload,
                              tn_message* why);
const void* cpu_extension(const char* id);

/// Starts the initialiser of the `tn_plugin`.
#define CPU_BACKEND(own_flags)                                                                   \
    TN_PLUGIN_HEADER, .known_minor = 1, .rank = 100, .flags = TN_BACKEND_HOST_CPU | (own_flags), \
                      .describe_device = cpu_describe_device, .open_device = cpu_open_device,    \
                      .close_device = cpu_close_device, .supports = cpu_supports,                \
                      .create_workload = cpu_create_workload, .extension = cpu_extension,        \
                      .packs_on_demand = true

#endif
