/// Choosing a backend's device, and opening it.
#ifndef TENON_CORE_OPENING_H
#define TENON_CORE_OPENING_H

#include "device/backend.h"

/// Opens the device that `selector` names by index or part of its name; for NULL, the first one,
/// passing over software devices unless `backend->named`. Without `options`, the backend gets its
/// defaults. A backend that failed to open needs no closing.
tn_status tn_backend_open(tn_backend* backend, tn_shared_resources* shared, tn_module* module,
                          const char* selector, const tn_compile_options* options, tn_message* why);

#endif
