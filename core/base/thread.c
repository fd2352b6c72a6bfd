#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <tenon/status.h>

#include "base/fork.h"

/// The usual default, and a multiple of every page size.
enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 64 << 10 };

/// In a forked child, glibc keeps the stacks of the parent's threads, with their handles, for new
/// threads, and unmaps them as new threads end. A driver that joins its own threads at exit, as
/// Mesa does, would then hang or crash. A thread that brings its own stack leaves them alone.
static int map_stack(tn_thread* thread, pthread_attr_t* attributes) {
    char* stack = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return errno;
    thread->stack = stack;
    if (mprotect(stack, GUARD_BYTES, PROT_NONE) != 0) return errno;
    return pthread_attr_setstack(attributes, stack + GUARD_BYTES, STACK_BYTES);
}

static void unmap_stack(tn_thread* thread) {
    if (thread->stack) munmap(thread->stack, GUARD_BYTES + STACK_BYTES);
}

int tn_thread_start(tn_thread* out_thread, void* (*function)(void*), void* argument) {
    // A fault whose signal is blocked kills the process without calling its crash handler.
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < TN_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    out_thread->stack = NULL;
    int error = tn_process_generation() ? map_stack(out_thread, &attributes) : 0;
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    if (!error) error = pthread_create(&out_thread->handle, &attributes, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (error) unmap_stack(out_thread);
    return error;
}

void tn_thread_join(tn_thread* thread) {
    pthread_join(thread->handle, NULL);
    unmap_stack(thread);
}

typedef struct deferred_call {
    void* (*function)(void*);
    void* argument;
} deferred_call;

/// A driver may replace the thread's signal stack, as LLVM does. AddressSanitizer would take that
/// one for its own, and abort when it cannot unmap it at the thread's end.
static void* call_and_restore_signal_stack(void* user) {
    const deferred_call* call = user;
    stack_t before;
    sigaltstack(NULL, &before);
    call->function(call->argument);
    sigaltstack(&before, NULL);
    return NULL;
}

void tn_call_without_signals(void* (*function)(void*), void* argument) {
    tn_thread thread;
    deferred_call call = {function, argument};
    if (tn_thread_start(&thread, call_and_restore_signal_stack, &call) == 0) {
        tn_thread_join(&thread);
    } else {
        function(argument);
    }
}
