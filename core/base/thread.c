#include "base/thread.h"

#include <signal.h>
#include <tenon/status.h>

int tn_thread_start(pthread_t* out_thread, void* (*function)(void*), void* argument) {
    // A fault whose signal is blocked kills the process without calling its crash handler.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < TN_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const int error = pthread_create(out_thread, NULL, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

void tn_call_without_signals(void* (*function)(void*), void* argument) {
    pthread_t thread;
    if (tn_thread_start(&thread, function, argument) == 0) {
        pthread_join(thread, NULL);
    } else {
        function(argument);
    }
}
