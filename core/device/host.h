/// The host functions that a backend is handed.
#ifndef TENON_CORE_HOST_H
#define TENON_CORE_HOST_H

#include "device/backend.h"

/// Fills `backend->host`. The backend has its `shared`. Without `options`, it gets the defaults.
void tn_fill_host(tn_backend* backend, const tn_compile_options* options);

#endif
