#include "interruption.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "files/writing.h"

static _Atomic(tn_context*) watched;
static atomic_int received;

static void end_by_signal(int number) {
    (void)number;
    signal(received, SIG_DFL);
    raise(received);
}

static void cancel_run(int number) {
    received = number;
    tn_context* context = watched;
    if (!context) {
        end_by_signal(number);
        return;
    }
    tn_context_cancel(context);  // NOLINT(bugprone-signal-handler): it is one atomic store.
    signal(SIGALRM, end_by_signal);
    alarm(1);
}

void interruption_watch(tn_context* context) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = cancel_run, .sa_flags = SA_RESTART};
    watched = context;
    for (size_t i = 0; i < TN_COUNT(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler == SIG_DFL) sigaction(numbers[i], &action, NULL);
    }
}

void interruption_renew(void) {
    if (received) tn_context_cancel(watched);
}

void interruption_end(void) {
    watched = NULL;
    if (!received) return;
    files_discard();
    end_by_signal(received);
}
