#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <tenon/compiled.h>
#include <unistd.h>

enum { THREADS = 3, MOST_ITEMS = 50 };

typedef struct loop {
    const tn_threads* pool;
    int visits[MOST_ITEMS];
    atomic_bool in_use[THREADS];
    atomic_int faults;
} loop;

static void visit(void* user, size_t index, uint32_t thread) {
    loop* self = user;
    if (thread >= THREADS || atomic_exchange(&self->in_use[thread], true)) {
        self->faults++;
        return;
    }
    self->visits[index]++;
    self->in_use[thread] = false;
}

static void* run_loops(void* argument) {
    loop* self = argument;
    for (size_t round = 0; round < 5000; round++) {
        const size_t items = round % MOST_ITEMS;
        self->pool->parallel_for(self->pool, items, visit, self);
        for (size_t i = 0; i < MOST_ITEMS; i++) {
            self->faults += self->visits[i] != (i < items);
            self->visits[i] = 0;
        }
    }
    return NULL;
}

static void concurrent_callers_get_each_item_run_once(void** state) {
    (void)state;
    tn_threads* pool = NULL;
    assert_int_equal(tn_threads_create(NULL, THREADS, &pool, NULL), TN_OK);
    loop loops[3] = {{pool}, {pool}, {pool}};
    pthread_t callers[3];
    for (int i = 0; i < 3; i++) pthread_create(&callers[i], NULL, run_loops, &loops[i]);
    for (int i = 0; i < 3; i++) pthread_join(callers[i], NULL);
    for (int i = 0; i < 3; i++) assert_int_equal(loops[i].faults, 0);
    tn_threads_release(pool);
}

/// Ends only when a second thread has come too, or after a wait that no working pool needs.
static void meet(void* user, size_t index, uint32_t thread) {
    (void)index;
    atomic_uint* present = user;
    *present |= 1U << thread;
    for (int waited = 0; *present != 3 && waited < 30000; waited++) usleep(1000);
}

static void a_sleeping_worker_wakes_for_the_next_loop(void** state) {
    (void)state;
    tn_threads* pool = NULL;
    assert_int_equal(tn_threads_create(NULL, 2, &pool, NULL), TN_OK);
    for (int round = 0; round < 3; round++) {
        usleep(20000);
        atomic_uint present = 0;
        pool->parallel_for(pool, 2, meet, &present);
        assert_int_equal(present, 3);
    }
    tn_threads_release(pool);
}

static void note_mask(void* user, size_t index, uint32_t thread) {
    static atomic_uint present;
    if (thread == 1) pthread_sigmask(SIG_BLOCK, NULL, user);
    meet(&present, index, thread);
}

static void workers_block_the_applications_signals_but_not_their_own_faults(void** state) {
    (void)state;
    tn_threads* pool = NULL;
    assert_int_equal(tn_threads_create(NULL, 2, &pool, NULL), TN_OK);
    sigset_t mask;
    sigemptyset(&mask);
    pool->parallel_for(pool, 2, note_mask, &mask);
    tn_threads_release(pool);
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGALRM, SIGCHLD, SIGRTMIN};
    for (size_t i = 0; i < TN_COUNT(signals); i++) assert_true(sigismember(&mask, signals[i]));
    assert_false(sigismember(&mask, SIGSEGV));
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    assert_false(sigismember(&mask, SIGTERM));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrent_callers_get_each_item_run_once),
        cmocka_unit_test(a_sleeping_worker_wakes_for_the_next_loop),
        cmocka_unit_test(workers_block_the_applications_signals_but_not_their_own_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
