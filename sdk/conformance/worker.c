#include "worker.h"

#include <signal.h>
#include <stdlib.h>

#include "catalogue.h"
#include "contract/contract.h"
#include "link/monitor.h"
#include "link/protocol.h"
#include "numeric.h"
#include "reproducer/replay.h"

/// What the fault handler needs, since a signal brings no argument.
static struct {
    const rig* owner;
    const case_result* result;
    struct sigaction previous;
} watch;

/// Names the operand whose fence was touched. The access then faults again, as it would have.
static void explain_fault(int signal_number, siginfo_t* info, void* context) {
    (void)context;
    sigaction(signal_number, &watch.previous, NULL);
    const fenced* buffer = fenced_find(watch.owner->buffers, info->si_addr);
    if (buffer && watch.result) {
        case_result result = *watch.result;
        result_fail(&result, OVERRUN, "%s has %zu bytes, but byte %td was read or written",
                    buffer->name, buffer->bytes, (const uint8_t*)info->si_addr - buffer->data);
        report_progress(&result);
    }
    // A signal that was sent, not caused, does not come again by itself.
    if (info->si_code <= 0) raise(signal_number);
}

static void run_cases(rig* owner, size_t first) {
    watch.owner = owner;
    const struct sigaction action = {.sa_sigaction = explain_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, &watch.previous);
    for (size_t i = first; i < owner->cases->count; i++) {
        const test_case* test = &owner->cases->cases[i];
        if (!case_matches(test, owner->settings->filter)) continue;
        record message = {.kind = RECORD_RESULT, .number = (uint32_t)i};
        watch.result = &message.result;
        const double start = monotonic_seconds();
        if (owner->settings->reproducer) {
            replay_run(owner, test, &message.result);
        } else {
            (test->check ? contract_run : numeric_run)(owner, test, &message.result);
        }
        float_mode_is_kept(owner->own_mode, "the case", &message.result);
        message.result.seconds = monotonic_seconds() - start;
        watch.result = NULL;
        record_send(&message);
    }
    sigaction(SIGSEGV, &watch.previous, NULL);
    watch.owner = NULL;
}

int conform_worker(void) {
    conform_settings settings;
    size_t first = 0;
    monitor_start(&settings, &first);
    tn_message why;
    catalogue cases = {0};
    rig owner = {0};
    tn_status status = catalogue_for(&settings, &cases, &why);
    if (status == TN_OK) status = rig_open(&owner, &settings, &cases, &why);
    record message = {.kind = RECORD_READY};
    if (status == TN_OK) status = identity_gather(&owner, &message.identity, &why);
    if (status != TN_OK) {
        message = (record){.kind = RECORD_REFUSED};
        snprintf(message.result.message, sizeof message.result.message, "%s", why.text);
    }
    record_send(&message);
    if (status == TN_OK) run_cases(&owner, first);
    rig_close(&owner);
    free(cases.cases);
    return status == TN_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
