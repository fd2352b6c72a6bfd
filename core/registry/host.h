/// The host functions that need only a runtime.
#ifndef TENON_CORE_RUNTIME_HOST_H
#define TENON_CORE_RUNTIME_HOST_H

#include "registry/registry.h"

tn_runtime_host tn_runtime_host_of(tn_runtime* runtime);

#endif
