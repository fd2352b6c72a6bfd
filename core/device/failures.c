#include "device/failures.h"

bool tn_may_fall_back(const tn_backend_set* backend_set, const tn_backend* failed_backend,
                      tn_status status, uint32_t refusals) {
    if (status == TN_OK || status == TN_INVALID || status == TN_CANCELLED) return false;
    return failed_backend && !backend_set->strict &&
           tn_heap_refusals(backend_set->shared.runtime) == refusals;
}

tn_status tn_fallback_outcome(tn_status first, tn_status second, const tn_message* later,
                              tn_message* why) {
    if (second == TN_OK) return TN_OK;
    if (second != TN_UNSUPPORTED) return tn_fail(why, second, "%s", later->text);
    tn_message_append(why, "; no other backend can take over");
    return first;
}

tn_status tn_failures_add(tn_failures* failures, const tn_backend_set* backend_set,
                          const tn_backend* backend, const char* reason) {
    uint32_t index = 0;
    while (index < backend_set->count && backend_set->backends[index] != backend) index++;
    if (index == backend_set->count || (failures->mask >> index & 1)) return TN_NOT_FOUND;
    failures->reasons[index] = tn_heap_text(backend_set->region.heap, reason);
    if (!failures->reasons[index]) return TN_NO_MEMORY;
    failures->mask |= 1U << index;
    return TN_OK;
}

void tn_failures_keep(tn_failures* failures, const tn_backend_set* backend_set, uint32_t kept) {
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if (kept >> i & 1) continue;
        tn_heap_release(backend_set->region.heap, failures->reasons[i]);
        failures->reasons[i] = NULL;
    }
    failures->mask &= kept;
}

void tn_failures_announce(const tn_failures* failures, const tn_backend_set* backend_set,
                          uint32_t known) {
    for (uint32_t i = 0; i < backend_set->count; i++) {
        if ((failures->mask & ~known) >> i & 1)
            tn_announce_fallback(backend_set, failures->reasons[i]);
    }
}
