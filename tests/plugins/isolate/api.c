/// Isolation through the C API.
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

typedef struct subject {
    fixture f;
    int runs_to_live;  ///< Not 0: the child is killed in the middle of this run from now.
    uint32_t timeout_ms;
    int retries;    ///< How many of these lines have been logged.
    int cancel_at;  ///< Not 0: the run is cancelled at this one.
} subject;

static void hear(void* user, tn_log_level level, const char* text) {
    subject* self = user;
    if (level == TN_LOG_NOTICE) tn_message_append(&self->f.notices, "%s\n", text);
    if (strcmp(text, "retrying") == 0) {
        // A log that is slower than the plugin, so that the next line is always waiting.
        usleep(1000);
        if (++self->retries == self->cancel_at) tn_context_cancel(self->f.context);
    }
    if (strncmp(text, "process ", strlen("process ")) != 0) return;
    const pid_t child = (pid_t)strtol(text + strlen("process "), NULL, 10);
    if (self->runs_to_live && --self->runs_to_live == 0) kill(child, SIGKILL);
}

/// A running total, from 100.
static void accumulate(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* total = b->state(b, "total", tn_build_scalar(b, TN_F32, 100));
    const tn_tensor* next = tn_build_binary(b, TN_BINARY_ADD, total, b->input(b, 0));
    b->update_state(b, total, next);
    b->output(b, 0, next);
}

static tn_status start(subject* self) {
    static const float one = 1;
    static const char* const paths[] = {BRITTLE};
    fixture* f = &self->f;
    if (!f->build) f->build = accumulate;
    f->inputs[0] = tn_tensor_of(TN_F32, 0, NULL);
    f->inputs[0].data = &one;
    f->options.backends = "brittle";
    tn_runtime_options options = {sizeof options,
                                  TN_RUNTIME_ISOLATE | TN_RUNTIME_NO_DISCOVERY,
                                  .allocator = f->allocator,
                                  .log = hear,
                                  .log_user = self,
                                  .isolation_timeout_ms = self->timeout_ms};
    options.plugin_paths = paths;
    options.plugin_path_count = 1;
    TN_TRY(tn_runtime_create(&options, &f->runtime, &f->why));
    if (!(f->options.flags & TN_COMPILE_STRICT)) {
        TN_TRY(tn_runtime_load_plugin(f->runtime, REFERENCE, NULL, &f->why));
    }
    return fixture_open(f);
}

static float next_total(subject* self) {
    return *fixture_compute(&self->f, self->f.inputs[0].data);
}

static int count_descriptors(void) {
    int count = 0;
    DIR* directory = opendir("/proc/self/fd");
    while (directory && readdir(directory)) count++;
    if (directory) closedir(directory);
    return count;
}

static int set_up(void** state) {
    static int descriptors;
    descriptors = count_descriptors();
    *state = &descriptors;
    return unsetenv("BRITTLE_CHATTY") || unsetenv("BRITTLE_RETRIES");
}

/// No test leaves a child, even a dead one, or a descriptor.
static int tear_down(void** state) {
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
    assert_int_equal(count_descriptors(), *(int*)*state);
    return 0;
}

static bool is_mapped(const char* name) {
    FILE* maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    char line[8192];
    bool found = false;
    while (fgets(line, sizeof line, maps)) found |= strstr(line, name) != NULL;
    fclose(maps);
    return found;
}

static void the_plugin_is_never_in_this_process(void** state) {
    (void)state;
    // Loading it here, even for a moment, would end this process.
    char parent[32];
    snprintf(parent, sizeof parent, "%d", getpid());
    setenv("BRITTLE_SHUNS", parent, 1);
    subject s = {0};
    assert_ok(&s.f, start(&s));
    assert_float_equal(next_total(&s), 101, 0);
    assert_string_equal(fixture_plan(&s.f)->nodes[0]->backend, "brittle");
    assert_false(is_mapped("libtenon-brittle"));
    assert_true(is_mapped("libtenon-ref"));
    assert_true(tn_runtime_plugin(s.f.runtime, 1)->is_isolated);
    assert_false(tn_runtime_plugin(s.f.runtime, 2)->is_isolated);
    fixture_close(&s.f);
}

static void killing_the_child_mid_run_loses_neither_the_answer_nor_the_state(void** state) {
    (void)state;
    // The child is still waiting in the kernel, with its output spoilt, when the signal comes.
    setenv("BRITTLE_CHATTY", "0.3", 1);
    subject s = {.runs_to_live = 2};
    assert_ok(&s.f, start(&s));
    assert_float_equal(next_total(&s), 101, 0);
    assert_string_equal(s.f.notices.text, "");
    assert_float_equal(next_total(&s), 102, 0);
    assert_mentions(s.f.notices.text, "plugin brittle was killed by signal 9 (SIGKILL)");
    assert_float_equal(next_total(&s), 103, 0);
    assert_string_equal(fixture_plan(&s.f)->nodes[0]->backend, "ref");

    // Another context finds the child gone, and another compiled model has a new one.
    tn_context_release(s.f.context);
    assert_ok(&s.f, tn_context_create(s.f.compiled, &s.f.context, &s.f.why));
    assert_float_equal(next_total(&s), 101, 0);
    tn_context_release(s.f.context);
    tn_compiled_release(s.f.compiled);
    assert_ok(&s.f, fixture_open(&s.f));
    assert_string_equal(fixture_plan(&s.f)->nodes[0]->backend, "brittle");
    fixture_close(&s.f);
}

static void with_strict_a_killed_child_is_an_error(void** state) {
    (void)state;
    setenv("BRITTLE_CHATTY", "600", 1);
    subject s = {.f.options.flags = TN_COMPILE_STRICT, .runs_to_live = 1};
    assert_ok(&s.f, start(&s));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(fixture_run(&s.f), TN_DEVICE_ERROR);
        assert_mentions(s.f.why.text, "plugin brittle was killed by signal 9 (SIGKILL)");
    }
    fixture_close(&s.f);
}

/// The child gets these same files, and the parent would die on touching pages that were cut off.
static void no_shared_memory_can_be_shortened(void** state) {
    (void)state;
    subject s = {.f.options.flags = TN_COMPILE_STRICT};
    assert_ok(&s.f, start(&s));
    next_total(&s);
    int arenas = 0;
    for (int fd = 0; fd < 256; fd++) {
        char link[32];
        char name[64] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, name, sizeof name - 1) < 0 || !strstr(name, "memfd:tenon-")) continue;
        assert_int_equal(ftruncate(fd, 0), -1);
        arenas++;
    }
    assert_true(arenas > 0);
    assert_float_equal(next_total(&s), 102, 0);
    fixture_close(&s.f);
}

static void* start_on_thread(void* user) {
    return start(user) == TN_OK ? user : NULL;
}

static void the_child_outlasts_the_thread_that_started_it(void** state) {
    (void)state;
    subject s = {.f.options.flags = TN_COMPILE_STRICT};
    pthread_t thread;
    void* started = NULL;
    assert_int_equal(pthread_create(&thread, NULL, start_on_thread, &s), 0);
    pthread_join(thread, &started);
    assert_non_null(started);
    for (int i = 1; i <= 20; i++) assert_float_equal(next_total(&s), 100 + i, 0);
    fixture_close(&s.f);
}

enum { STREAMS = 4, STREAM_RUNS = 200 };

typedef struct stream {
    tn_compiled* compiled;
    float step;
    float total;
    pthread_t thread;
} stream;

static void* run_stream(void* user) {
    stream* self = user;
    tn_tensor x = tn_tensor_of(TN_F32, 0, NULL);
    x.data = &self->step;
    tn_context* context = NULL;
    tn_status status = tn_context_create(self->compiled, &context, NULL);
    if (status == TN_OK) status = tn_context_set_input(context, 0, &x, NULL);
    for (int i = 0; i < STREAM_RUNS && status == TN_OK; i++) status = tn_context_run(context, NULL);
    if (status == TN_OK) self->total = *(const float*)tn_context_output(context, 0)->data;
    tn_context_release(context);
    return NULL;
}

static void several_contexts_run_at_once(void** state) {
    (void)state;
    subject s = {.f.options.flags = TN_COMPILE_STRICT};
    assert_ok(&s.f, start(&s));
    stream streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = (stream){s.f.compiled, (float)i + 1};
        assert_int_equal(pthread_create(&streams[i].thread, NULL, run_stream, &streams[i]), 0);
    }
    for (int i = 0; i < STREAMS; i++) pthread_join(streams[i].thread, NULL);
    for (int i = 0; i < STREAMS; i++) {
        assert_float_equal(streams[i].total, 100 + STREAM_RUNS * (i + 1), 0);
    }
    fixture_close(&s.f);
}

enum { LONG_CHAIN = 150 };

static void long_chain(tn_builder* b, const fixture* f) {
    (void)f;
    const tn_tensor* x = b->input(b, 0);
    const tn_tensor* y = x;
    for (int i = 0; i < LONG_CHAIN; i++) y = tn_build_binary(b, TN_BINARY_ADD, y, x);
    b->output(b, 0, y);
}

static void a_partition_is_one_round_trip_and_allocates_nothing(void** state) {
    (void)state;
    test_heap heap = test_heap_of(0);
    subject s = {
        {.build = long_chain, .allocator = &heap.base, .options.flags = TN_COMPILE_STRICT}};
    assert_ok(&s.f, start(&s));
    next_total(&s);
    const long made = heap.made;
    assert_float_equal(next_total(&s), LONG_CHAIN + 1, 0);
    assert_int_equal(heap.made, made);
    assert_int_equal(count_steps(fixture_plan(&s.f), TN_STEP_SYNC), 1);
    assert_int_equal(fixture_plan(&s.f)->transfer_bytes, 0);
    fixture_close(&s.f);
}

static void a_partition_that_gets_on_may_take_longer_than_the_timeout(void** state) {
    (void)state;
    setenv("BRITTLE_CHATTY", "0.015", 1);
    subject s = {{.build = long_chain, .options.flags = TN_COMPILE_STRICT}, .timeout_ms = 2000};
    assert_ok(&s.f, start(&s));
    assert_float_equal(next_total(&s), LONG_CHAIN + 1, 0);
    fixture_close(&s.f);
}

static void a_plugin_that_floods_the_log_is_hung_all_the_same(void** state) {
    (void)state;
    setenv("BRITTLE_RETRIES", "8000", 1);
    subject s = {.f.options.flags = TN_COMPILE_STRICT, .timeout_ms = 2000};
    assert_ok(&s.f, start(&s));
    const tn_status status = fixture_run(&s.f);
    const tn_message why = s.f.why;
    fixture_close(&s.f);
    assert_int_equal(status, TN_DEVICE_ERROR);
    assert_mentions(why.text, "plugin brittle hung for 2 s");
}

static void a_plugin_that_floods_the_log_is_told_of_a_cancellation(void** state) {
    (void)state;
    setenv("BRITTLE_RETRIES", "8000", 1);
    subject s = {.f.options.flags = TN_COMPILE_STRICT, .cancel_at = 100};
    assert_ok(&s.f, start(&s));
    const tn_status status = fixture_run(&s.f);
    fixture_close(&s.f);
    assert_int_equal(status, TN_CANCELLED);
    assert_true(s.retries < 8000);
}

static void each_failed_allocation_is_an_error_and_no_leak(void** state) {
    (void)state;
    for (long fail_at = 1;; fail_at++) {
        test_heap heap = test_heap_of(fail_at);
        subject s = {{.allocator = &heap.base}};
        tn_status status = start(&s);
        if (status == TN_OK) status = fixture_run(&s.f);
        fixture_close(&s.f);
        assert_int_equal(heap.live, 0);
        if (heap.made < fail_at) {
            assert_ok(&s.f, status);
            return;
        }
        if (status != TN_NO_MEMORY) fail_msg("allocation %ld: %d", fail_at, status);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_plugin_is_never_in_this_process),
        TEST(killing_the_child_mid_run_loses_neither_the_answer_nor_the_state),
        TEST(with_strict_a_killed_child_is_an_error),
        TEST(no_shared_memory_can_be_shortened),
        TEST(the_child_outlasts_the_thread_that_started_it),
        TEST(several_contexts_run_at_once),
        TEST(a_partition_is_one_round_trip_and_allocates_nothing),
        TEST(a_partition_that_gets_on_may_take_longer_than_the_timeout),
        TEST(a_plugin_that_floods_the_log_is_hung_all_the_same),
        TEST(a_plugin_that_floods_the_log_is_told_of_a_cancellation),
        TEST(each_failed_allocation_is_an_error_and_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
