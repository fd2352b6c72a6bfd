/// Stopping a run in the middle of a kernel, to let another thread work. A race then shows in every
/// run, however few cores are free.
///
/// A run stops around the items of its parallel loops. Where the plugin computes on the calling
/// thread, it also stops when a kernel turns from one operand to another: their pages are
/// protected, and the fault is the signal. So a plain loop stops before its first store, with
/// whatever it has gathered so far. What is filled and used up between two such turns needs stops
/// at arbitrary instructions, which a timer gives.
#ifndef TENON_CONFORMANCE_CONTRACT_INTERLEAVING_H
#define TENON_CONFORMANCE_CONTRACT_INTERLEAVING_H

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "trial.h"

enum { MOST_TRAPS = 5 };

typedef struct trap {
    const fenced* buffer;
    int protection;  ///< While it is set.
    int stops_left;
    atomic_bool is_set;
} trap;

/// Give `threads` to the compilation. One interleaver at a time may be open.
typedef struct interleaver {
    tn_threads threads;
    rig* rig;
    pthread_t runner;

    // The second thread.
    pthread_t helper;
    atomic_int helper_id;
    sem_t wake;
    sem_t done;
    void (*job)(void* user);  ///< NULL tells it to end.
    void* user;
    atomic_bool has_begun;
    bool is_busy;

    bool is_ticking;  ///< Runs stop at a timer's signals, and nowhere else.
    timer_t timer;
    volatile int tick_stops;
    volatile int ticks_left;

    // The run in progress.
    volatile bool is_running;
    bool shares_loops;
    bool has_shared;  ///< It, or an earlier one, had a loop of several items.
    bool is_idle;     ///< It sets its traps, but lets nothing in.
    int stops_left;
    uint32_t trap_count;
    trap traps[MOST_TRAPS];
    struct shared_loop* loop;
} interleaver;

void interleaver_open(interleaver* out_self, rig* owner, uint32_t thread_count);
void interleaver_close(interleaver* self);

/// Runs `run` as `attempt_run` does, and at each stop calls `job` on the second thread. Without a
/// job, that thread takes an item of the current loop instead. The run goes on when the other
/// thread has finished, or waits, as it does for a lock that the run holds.
tn_status interleaver_run(interleaver* self, attempt* run, void (*job)(void* user), void* user,
                          tn_message* why);

/// Call it after a run, and before each further one. While it returns true, runs stop at arbitrary
/// instructions: until that has happened often enough, or the runs prove too short. It is not for
/// plugins that get no traps.
bool interleaver_ticks(interleaver* self, int runs_so_far);

/// Whether `run` is right with the same traps and no second thread. A plugin that hands its
/// operands to the kernel, in `write` or `ioctl`, is not: there a protected page is an error.
bool interleaver_is_harmless(interleaver* self, attempt* run);

#endif
