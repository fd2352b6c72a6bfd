/// Keeping the application up to date while backends tune.
#ifndef TENON_CORE_LISTENER_H
#define TENON_CORE_LISTENER_H

#include <tenon/compiled.h>
#include <tenon/plugin/host.h>

struct tn_backend;

typedef struct tn_tuning_listener {
    tn_tuning_answer (*call)(void* user, const tn_tuning_progress* progress);  ///< May be NULL.
    void* user;
    uint32_t workloads_done;  ///< Of the specialisation that is being compiled.
    uint32_t workload_count;
} tn_tuning_listener;

/// `tn_host.may_measure`, for the host of a `tn_backend`.
bool tn_host_may_measure(const tn_host* host, const char* subject, double fraction);

/// Hands the application what the backend knows after a factory call, if it is tuning. Fails with
/// `TN_CANCELLED` if the application says so.
tn_status tn_report_tuned(const struct tn_backend* backend, tn_message* why);

#endif
