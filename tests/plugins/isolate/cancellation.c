/// Cancelling a long kernel from another thread: on the reference backend, on the best host one,
/// and on that in a child process.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

/// At this size each kernel takes a vectorised backend seconds, and the reference one many minutes.
enum { LARGE = 384, SMALL = 2, CHANNELS = 64 };
/// The last is long only on the reference backend: the others run its lowering, which sums first.
enum { CONVOLUTION, POOLING, INTEGER_POOLING, ATTENTION, LOCAL_RESPONSE, EINSUM, KERNEL_COUNT };

static const tn_tensor* convolve(tn_builder* b, const tn_tensor* x) {
    uint64_t seed = 1;
    const tn_tensor* inputs[] = {x, random_constant(b, &seed, F32(CHANNELS, 15, 15, CHANNELS))};
    const tn_conv_desc desc = {sizeof desc, 1, {1, 1}, {1, 1}, {7, 7}, {7, 7}};
    return tn_build_op(b, TN_OP_CONV2D, &desc, 2, inputs);
}

static const tn_tensor* attend(tn_builder* b, const tn_tensor* x) {
    x = tn_build_reshape(b, x, 4, (int64_t[]){1, 1, x->dims[1] * x->dims[2], CHANNELS});
    return tn_build_op(b, TN_OP_ATTENTION, TN_DESC(tn_attention_desc, .scale = 1), 3,
                       (const tn_tensor*[]){x, x, x});
}

static const tn_tensor* normalize_lines(tn_builder* b, const tn_tensor* x) {
    x = tn_build_reshape(b, x, 2, (int64_t[]){x->dims[1], x->dims[2] * CHANNELS});
    const tn_lrn_desc desc = {sizeof desc, 0, 4000, 4000, 1, 1, 0.75F};
    return tn_build_op(b, TN_OP_LOCAL_RESPONSE_NORM, &desc, 1, &x);
}

static const tn_tensor* sum_all_products(tn_builder* b, const tn_tensor* x) {
    return tn_build_op(b, TN_OP_EINSUM, TN_DESC(tn_einsum_desc, "abcd,efgh->"), 2,
                       (const tn_tensor*[]){x, x});
}

/// A debug node that tells of the run's start, then the one long kernel.
static void announced_kernel(tn_builder* b, const fixture* f) {
    const tn_tensor* signal = b->input(b, 1);
    b->output(b, 1, tn_build_op(b, TN_OP_DEBUG, NULL, 1, &signal));
    const tn_tensor* x = b->input(b, 0);
    const tn_pool_desc pool = {sizeof pool, TN_POOL_MAX, {255, 255}, {1, 1},
                               {1, 1},      {127, 127},  {127, 127}};
    if (f->seed == CONVOLUTION) {
        b->output(b, 0, convolve(b, x));
    } else if (f->seed == ATTENTION) {
        b->output(b, 0, attend(b, x));
    } else if (f->seed == LOCAL_RESPONSE) {
        b->output(b, 0, normalize_lines(b, x));
    } else if (f->seed == EINSUM) {
        b->output(b, 0, sum_all_products(b, x));
    } else {
        b->output(b, 0, tn_build_op(b, TN_OP_POOL2D, &pool, 1, &x));
    }
}

typedef struct canceller {
    tn_context* context;
    sem_t started;
} canceller;

static void announce(void* user, const tn_debug_report* report) {
    (void)report;
    sem_post(&((canceller*)user)->started);
}

static void* cancel_soon(void* user) {
    canceller* self = user;
    sem_wait(&self->started);
    usleep(50 * 1000);
    tn_context_cancel(self->context);
    return NULL;
}

static void set_size(fixture* f, int64_t size, const void* data) {
    f->inputs[0].dims[1] = f->inputs[0].dims[2] = size;
    f->inputs[0].data = data;
}

/// The kernel is the last step, so only the kernel itself can notice the cancellation.
static void cancel_a_large_run(fixture* f) {
    void* zeros = calloc((size_t)LARGE * LARGE * CHANNELS, sizeof(float));
    set_size(f, LARGE, zeros);
    canceller other = {f->context};
    sem_init(&other.started, 0, 0);
    tn_context_observe(f->context, TN_DESC(tn_observer, .user = &other, .debug = announce), NULL);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, &other), 0);
    const tn_status status = fixture_run(f);
    sem_post(&other.started);
    pthread_join(thread, NULL);
    tn_context_observe(f->context, NULL, NULL);
    sem_destroy(&other.started);
    free(zeros);
    assert_int_equal(status, TN_CANCELLED);
    assert_string_equal(f->why.text, "the run was cancelled");
}

static void cancel_between_small_runs(tn_runtime* runtime, const char* backend, int kernel) {
    enum { COUNT = SMALL * SMALL * CHANNELS };
    float x[COUNT];
    fill_randomly(&(uint64_t){2}, x, COUNT);
    fixture f = {.build = announced_kernel,
                 .input_count = 2,
                 .output_count = 2,
                 .inputs = {F32(1, -1, -1, CHANNELS), F32(1)},
                 .seed = (uint64_t)kernel,
                 .options = {.flags = TN_COMPILE_STRICT, .backends = backend, .thread_count = 2},
                 .runtime = runtime};
    f.inputs[1].data = x;
    if (kernel == INTEGER_POOLING) {
        f.inputs[0].dtype = TN_I8;
        f.inputs[0].scale = 1;
    }
    assert_ok(&f, fixture_open(&f));
    set_size(&f, SMALL, x);
    assert_ok(&f, fixture_run(&f));
    const tn_tensor* y = tn_context_output(f.context, 0);
    float before[COUNT];
    memcpy(before, y->data, tn_tensor_bytes(y));
    cancel_a_large_run(&f);
    set_size(&f, SMALL, x);
    assert_ok(&f, fixture_run(&f));
    assert_memory_equal(y->data, before, tn_tensor_bytes(y));
    f.runtime = NULL;
    fixture_close(&f);
}

static void cancel_each_kernel(uint32_t runtime_flags, uint32_t backend_flags) {
    const tn_runtime_options options = {sizeof options, runtime_flags};
    tn_runtime* runtime = NULL;
    assert_int_equal(tn_runtime_create(&options, &runtime, NULL), TN_OK);
    const char* id = NULL;
    const tn_plugin_info* info;
    for (uint32_t i = 0; (info = tn_runtime_plugin(runtime, i)); i++) {
        tn_device_info device = {sizeof device};
        const uint32_t kind = info->flags & (TN_BACKEND_REFERENCE | TN_BACKEND_HOST_CPU);
        if (kind != backend_flags) continue;
        if (tn_runtime_device(runtime, info->id, 0, &device, NULL) == TN_OK) id = info->id;
        assert_int_equal(info->is_isolated, runtime_flags != 0);
    }
    const int count = backend_flags & TN_BACKEND_REFERENCE ? KERNEL_COUNT : EINSUM;
    for (int kernel = 0; id && kernel < count; kernel++) {
        cancel_between_small_runs(runtime, id, kernel);
    }
    tn_runtime_release(runtime);
    if (!id) skip();
}

static void the_reference_backend_stops_and_runs_again(void** state) {
    (void)state;
    cancel_each_kernel(0, TN_BACKEND_REFERENCE | TN_BACKEND_HOST_CPU);
}

static void the_host_backend_stops_and_runs_again(void** state) {
    (void)state;
    cancel_each_kernel(0, TN_BACKEND_HOST_CPU);
}

static void an_isolated_backend_stops_and_runs_again(void** state) {
    (void)state;
    cancel_each_kernel(TN_RUNTIME_ISOLATE, TN_BACKEND_HOST_CPU);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_backend_stops_and_runs_again),
        cmocka_unit_test(the_host_backend_stops_and_runs_again),
        cmocka_unit_test(an_isolated_backend_stops_and_runs_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
