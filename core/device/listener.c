#include "device/listener.h"

#include <math.h>

#include "base/byte_buffer.h"

static tn_tuning_answer ask(const tn_backend* backend, tn_tuning_progress progress) {
    const tn_tuning_listener* listener = &backend->shared->listener;
    if (!listener->call || !listener->workload_count) return TN_TUNING_GO_ON;
    const double share = fmin(fmax(progress.fraction, 0), 1);
    progress.struct_size = sizeof progress;
    progress.backend = tn_backend_id(backend);
    progress.fraction = (listener->workloads_done + share) / listener->workload_count;
    return listener->call(listener->user, &progress);
}

bool tn_host_may_measure(const tn_host* host, const char* subject, double fraction) {
    if (host->tuning_level == TN_TUNING_OFF) return false;
    const tn_tuning_progress progress = {.subject = subject ? subject : "", .fraction = fraction};
    return ask((const tn_backend*)host, progress) == TN_TUNING_GO_ON;
}

tn_status tn_report_tuned(const tn_backend* backend, tn_message* why) {
    const tn_tuning_extension* tuning = &backend->module->tuning;
    if (!backend->shared->listener.call || !tuning->save ||
        backend->host.host.tuning_level == TN_TUNING_OFF) {
        return TN_OK;
    }
    tn_allocator* heap = backend->shared->runtime->heap;
    tn_byte_buffer saved = tn_byte_buffer_of(heap);
    why->text[0] = '\0';
    tn_status status = tuning->save(backend->device, &saved.writer, why);
    tn_backend_blame(backend, status, "cannot save its tuning", why);
    const tn_tuning_progress progress = {.fraction = 1, .data = saved.data, .size = saved.size};
    if (status == TN_OK && ask(backend, progress) == TN_TUNING_CANCEL) {
        status = tn_fail(why, TN_CANCELLED, "tuning was cancelled");
    }
    tn_heap_release(heap, saved.data);
    return status;
}
