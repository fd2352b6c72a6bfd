/// Whether the machine seems to have a GPU, without the cost of starting a driver to ask it.
#ifndef TENON_GPU_PRESENCE_H
#define TENON_GPU_PRESENCE_H

#include <tenon/status.h>

/// As `tn_plugin.probe_hardware`.
tn_status gpu_probe_hardware(tn_message* why);

/// The same for the file tree at `root`, which is "" for the machine's own.
tn_status gpu_probe_tree(const char* root, tn_message* why);

#endif
