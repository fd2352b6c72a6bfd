/// What a forked child may do with its parent's objects.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <tenon/plugin.h>
#include <unistd.h>

#include "accelerator.h"
#include "fixture.h"

enum { LENGTH = 1 << 16, PATIENCE_S = 120 };

static void twice(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 0)));
}

static fixture doubler(const char* backends) {
    return (fixture){
        .build = twice, .inputs = {F32(-1)}, .options = {.backends = backends, .thread_count = 2}};
}

static void load_plugin(fixture* f, const char* path, uint32_t flags) {
    const tn_runtime_options options = {sizeof options, flags, &path, 1};
    assert_ok(f, tn_runtime_create(&options, &f->runtime, &f->why));
}

static bool doubles(tn_context* context, int64_t length) {
    static float x[LENGTH];
    for (int64_t i = 0; i < length; i++) x[i] = (float)(i + getpid() % 100);
    tn_tensor input = F32(length);
    input.data = x;
    tn_message why;
    if (tn_context_set_input(context, 0, &input, &why) || tn_context_run(context, &why)) {
        fprintf(stderr, "%s\n", why.text);
        return false;
    }
    const float* y = tn_context_output(context, 0)->data;
    for (int64_t i = 0; i < length; i++) {
        if (y[i] != 2 * x[i]) return false;
    }
    return true;
}

/// CMocka's assertions would go on with the other tests in the child, so `check` only answers.
static bool in_a_fork(bool (*check)(fixture* f), fixture* f) {
#ifdef __SANITIZE_ADDRESS__
    // A thread that is still starting holds the sanitizer's locks, and the child would wait on
    // them.
    usleep(100 * 1000);
#endif
    const pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_S);
        _exit(check(f) ? 0 : 1);
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool release(fixture* f) {
    fixture_close(f);
    return true;
}

static bool run_old_and_new_shapes(fixture* f) {
    tn_context* fresh = NULL;
    const bool works = doubles(f->context, LENGTH) && doubles(f->context, 7) &&
                       tn_context_create(f->compiled, &fresh, NULL) == TN_OK && doubles(fresh, 9);
    tn_context_release(fresh);
    return works;
}

static bool run_and_release(fixture* f) {
    return run_old_and_new_shapes(f) && release(f);
}

static bool run_here_and_in_a_grandchild(fixture* f) {
    return run_old_and_new_shapes(f) && in_a_fork(run_and_release, f) && run_and_release(f);
}

static void assert_shared_soundly(fixture* f) {
    assert_ok(f, fixture_open(f));
    assert_true(doubles(f->context, LENGTH));
    assert_true(in_a_fork(release, f));
    assert_true(in_a_fork(run_here_and_in_a_grandchild, f));
    assert_true(run_and_release(f));
}

static void a_cpu_model_runs_and_is_released_in_a_child(void** state) {
    (void)state;
    fixture f = doubler(NULL);
    assert_shared_soundly(&f);
}

static void note_thread(void* user, size_t index, uint32_t thread) {
    (void)index;
    _Atomic uint32_t* seen = user;
    *seen |= 1U << thread;
    while (*seen != 3) usleep(1000);
}

static bool use_both_threads(fixture* f) {
    _Atomic uint32_t seen = 0;
    f->options.threads->parallel_for(f->options.threads, 2, note_thread, (void*)&seen);
    tn_threads_release((tn_threads*)f->options.threads);
    return true;
}

static void an_inherited_pool_gets_new_workers(void** state) {
    (void)state;
    tn_threads* pool = NULL;
    assert_int_equal(tn_threads_create(NULL, 2, &pool, NULL), TN_OK);
    assert_true(in_a_fork(use_both_threads, &(fixture){.options.threads = pool}));
    tn_threads_release(pool);
}

static pthread_t drivers_thread;

static void* wait_for(void* semaphore) {
    sem_wait(semaphore);
    return NULL;
}

/// Mesa does this at exit. It waits for ever if a new thread has been given the same handle, and
/// crashes if the handle's memory has gone.
static bool join_the_drivers_thread(fixture* f) {
    (void)f;
    tn_threads* pool = NULL;
    if (tn_threads_create(NULL, 16, &pool, NULL) != TN_OK) return false;
    const bool is_gone = pthread_tryjoin_np(drivers_thread, NULL) != EBUSY;
    tn_threads_release(pool);
    return is_gone;
}

static void a_childs_threads_do_not_take_the_place_of_a_drivers(void** state) {
    (void)state;
    sem_t finish;
    sem_init(&finish, 0, 0);
    assert_int_equal(pthread_create(&drivers_thread, NULL, wait_for, &finish), 0);
    const bool works = in_a_fork(join_the_drivers_thread, NULL);
    sem_post(&finish);
    pthread_join(drivers_thread, NULL);
    assert_true(works);
}

/// With strict placement, any harm to the parent's child process or memory is an error.
static void a_child_leaves_its_parents_isolated_backend_alone(void** state) {
    (void)state;
    fixture f = doubler("brittle");
    f.options.flags = TN_COMPILE_STRICT;
    load_plugin(&f, BRITTLE, TN_RUNTIME_ISOLATE);
    assert_shared_soundly(&f);
}

static void a_backend_with_threads_runs_isolated_in_a_child(void** state) {
    (void)state;
    fixture f = doubler("npu");
    f.options.flags = TN_COMPILE_STRICT;
    f.options.options = (const char*[]){"npu.unified=1"};
    f.options.option_count = 1;
    load_plugin(&f, NPU, 0);
    assert_shared_soundly(&f);
}

static bool fall_back(fixture* f) {
    return doubles(f->context, 4) && strstr(f->notices.text, "before this process was forked");
}

static bool fail_clearly(fixture* f) {
    return tn_context_run(f->context, &f->why) == TN_DEVICE_ERROR &&
           strstr(f->why.text, "before this process was forked") && release(f);
}

static void a_driver_that_cannot_be_isolated_falls_back_or_fails(void** state) {
    (void)state;
    for (int strict = 0; strict < 2; strict++) {
        fixture f = doubler("accelerator");
        f.plugins[0] = &accelerator_plugin;
        f.options.flags = strict ? TN_COMPILE_STRICT : 0;
        assert_ok(&f, fixture_open(&f));
        assert_true(doubles(f.context, 4));
        assert_true(in_a_fork(strict ? fail_clearly : fall_back, &f));
        assert_true(doubles(f.context, 4));
        fixture_close(&f);
    }
}

static sem_t is_compiling;
static sem_t has_forked;

static void twice_after_the_fork(tn_builder* b, const fixture* f) {
    if (b->input(b, 0)->dims[0] == 5) {
        sem_post(&is_compiling);
        sem_wait(&has_forked);
    }
    twice(b, f);
}

static void* run_a_new_shape(void* context) {
    return doubles(context, 5) ? context : NULL;
}

static void a_fork_while_another_thread_compiles_gets_a_model_that_works(void** state) {
    (void)state;
    fixture f = doubler(NULL);
    f.build = twice_after_the_fork;
    assert_ok(&f, fixture_open(&f));
    assert_true(doubles(f.context, LENGTH));
    sem_init(&is_compiling, 0, 0);
    sem_init(&has_forked, 0, 0);
    tn_context* other = NULL;
    assert_ok(&f, tn_context_create(f.compiled, &other, &f.why));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_a_new_shape, other), 0);
    sem_wait(&is_compiling);
    const bool works = in_a_fork(release, &f) && in_a_fork(run_and_release, &f);
    sem_post(&has_forked);
    void* result = NULL;
    pthread_join(thread, &result);
    assert_true(works && result);
    tn_context_release(other);
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cpu_model_runs_and_is_released_in_a_child),
        cmocka_unit_test(an_inherited_pool_gets_new_workers),
        cmocka_unit_test(a_childs_threads_do_not_take_the_place_of_a_drivers),
        cmocka_unit_test(a_child_leaves_its_parents_isolated_backend_alone),
        cmocka_unit_test(a_backend_with_threads_runs_isolated_in_a_child),
        cmocka_unit_test(a_driver_that_cannot_be_isolated_falls_back_or_fails),
        cmocka_unit_test(a_fork_while_another_thread_compiles_gets_a_model_that_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
