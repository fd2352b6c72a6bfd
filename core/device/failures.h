/// Backends that have failed, and that a program therefore does without.
#ifndef TENON_CORE_FAILURES_H
#define TENON_CORE_FAILURES_H

#include "device/backend_set.h"

/// Start from zero.
typedef struct tn_failures {
    uint32_t mask;                    ///< Bit i stands for the backend set's backend i.
    char* reasons[TN_MOST_BACKENDS];  ///< On the heap, for those in `mask`.
} tn_failures;

/// Whether work that ended with `status` may be done again without `failed_backend`, which is NULL
/// where no backend was blamed. Not if placement is strict, the input was wrong, the run was
/// cancelled, or the host's allocator has failed since `tn_heap_refusals` gave `refusals`.
bool tn_may_fall_back(const tn_backend_set* backend_set, const tn_backend* failed_backend,
                      tn_status status, uint32_t refusals);

/// What to report of work that failed with `first` and `why`, and then ended with `second` and
/// `later` without that backend. Where the others could not take over, that is the first failure.
tn_status tn_fallback_outcome(tn_status first, tn_status second, const tn_message* later,
                              tn_message* why);

/// Fails with `TN_NOT_FOUND` if `backend` is there already or is not of the backend set, and with
/// `TN_NO_MEMORY`.
tn_status tn_failures_add(tn_failures* failures, const tn_backend_set* backend_set,
                          const tn_backend* backend, const char* reason);
/// Forgets all but those in the mask `kept`, and frees their reasons.
void tn_failures_keep(tn_failures* failures, const tn_backend_set* backend_set, uint32_t kept);
/// Gives a notice for each that is not in the mask `known`.
void tn_failures_announce(const tn_failures* failures, const tn_backend_set* backend_set,
                          uint32_t known);

#endif
