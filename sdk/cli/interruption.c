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

/// A signal that the command was started to ignore stays ignored.
static void catch_signals(void (*handler)(int), int flags) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    for (size_t i = 0; i < TN_COUNT(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler == SIG_DFL) sigaction(numbers[i], &action, NULL);
    }
}

void interruption_watch(tn_context* context) {
    watched = context;
    catch_signals(cancel_run, SA_RESTART);
}

static void note_signal(int number) {
    received = number;
}

const atomic_int* interruption_defer(void) {
    catch_signals(note_signal, SA_RESTART | SA_RESETHAND);
    return &received;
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
