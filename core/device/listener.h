/// Keeping the application up to date while backends tune.
#ifndef TENON_CORE_LISTENER_H
#define TENON_CORE_LISTENER_H

#include "device/backend.h"

/// `tn_host.may_measure`, for the host of a `tn_backend`.
bool tn_host_may_measure(const tn_host* host, const char* subject, double fraction);

/// Hands the application what the backend knows after a factory call, if it is tuning. Fails with
/// `TN_CANCELLED` if the application says so.
tn_status tn_report_tuned(const tn_backend* backend, tn_message* why);

#endif
