/// A plugin's workload, checked, as the core holds it.
#ifndef TENON_CORE_WORKLOAD_H
#define TENON_CORE_WORKLOAD_H

#include "device/backend.h"

enum { TN_BUFFER_ALIGNMENT = 256 };

typedef struct tn_work {
    tn_workload* workload;  ///< NULL for none.
    tn_iworkload vtable;    ///< A copy at this library's size.
    tn_requirements needs;
} tn_work;

/// Takes over what a factory returned with `status`, and blames the backend for any fault.
tn_status tn_work_adopt(tn_work* work, const tn_backend* backend, tn_status status,
                        tn_workload* workload, tn_message* why);
/// Calls `resize`, and asks for the requirements again.
tn_status tn_work_resize(tn_work* work, tn_message* why);
void tn_work_release(tn_work* work);

/// Bit `index` of one of the masks in `tn_requirements`.
static inline bool tn_mask_has(uint64_t mask, uint32_t index) {
    return index < 64 && (mask >> index & 1);
}

/// Such a node needs no workload.
static inline bool tn_outputs_are_empty(const tn_tensor* const* outputs, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (tn_tensor_count(outputs[i])) return false;
    }
    return true;
}

/// Runs a workload once outside any context, and waits for it. `bindings` has the inputs, then the
/// outputs.
tn_status tn_work_run_once(const tn_work* work, const tn_backend* backend,
                           const tn_binding* const* bindings, uint32_t input_count,
                           uint32_t output_count, tn_message* why);

/// Makes a workload for a node that the backend supports, and runs it likewise. It has no
/// constants.
tn_status tn_node_run_once(const tn_backend* backend, const tn_node* node,
                           const tn_binding* const* bindings, tn_message* why);

/// Uploads or downloads `tensor` likewise. The caller blames the backend for a failure.
tn_status tn_transfer_once(const tn_backend* backend, tn_transfer kind, const tn_tensor* tensor,
                           void* host, tn_buffer* buffer, tn_message* why);

#endif
