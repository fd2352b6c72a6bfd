/// Threads that leave the application's signals to the application's own threads.
#ifndef TENON_CORE_THREAD_H
#define TENON_CORE_THREAD_H

#include <pthread.h>

typedef struct tn_thread {
    pthread_t handle;
    void* stack;  ///< NULL if it is the C library's.
} tn_thread;

/// As `pthread_create`. The thread, and any that it starts, blocks all signals but those that its
/// own faults raise.
int tn_thread_start(tn_thread* out_thread, void* (*function)(void*), void* argument);
void tn_thread_join(tn_thread* thread);

/// Calls `function` on such a thread and waits for it, or calls it here if none can start. Blocking
/// signals on the calling thread instead would keep Ctrl-C from ending a call that hangs.
void tn_call_without_signals(void* (*function)(void*), void* argument);

#endif
