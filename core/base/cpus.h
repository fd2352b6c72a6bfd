/// How many CPUs the process may keep busy.
#ifndef TENON_CORE_CPUS_H
#define TENON_CORE_CPUS_H

#include <stdint.h>

/// The CPUs of the affinity mask, or the cgroup's quota if that is less.
uint32_t tn_usable_cpus(void);

/// The least CPU quota of the process's cgroups and their ancestors, rounded up to whole CPUs;
/// `UINT32_MAX` without one. `root` goes before every path, and is "" for the system's own files.
uint32_t tn_cpu_quota(const char* root);

#endif
