/// Inputs and outputs in an application's own `cl_mem` objects.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>

#include "fixture.h"

enum { COUNT = 64, BYTES = COUNT * sizeof(float), OFFSET = 4096 };

static void doubling(tn_builder* b, const fixture* f) {
    (void)f;
    b->output(b, 0, tn_build_binary(b, TN_BINARY_ADD, b->input(b, 0), b->input(b, 0)));
}

static tn_status import(fixture* f, cl_mem memory, size_t offset, size_t bytes,
                        tn_device_buffer** out_buffer) {
    const tn_buffer_desc desc = {sizeof desc, TN_BUFFER_NATIVE, bytes, offset, .handle = memory};
    return tn_device_buffer_create(f->runtime, "cl", &desc, out_buffer, &f->why);
}

static void a_model_reads_and_writes_the_applications_cl_mem(void** state) {
    (void)state;
    fixture f = {.build = doubling, .inputs = {F32(COUNT)}, .options.backends = "cl"};
    assert_ok(&f, fixture_start(&f));
    tn_device_buffer* output = NULL;
    const tn_status status = tn_device_buffer_create(
        f.runtime, "cl", TN_DESC(tn_buffer_desc, .bytes = BYTES), &output, &f.why);
    if (status == TN_NOT_FOUND && !getenv("CI")) {
        fixture_close(&f);
        print_message("needs an OpenCL device: %s\n", f.why.text);
        skip();
    }
    assert_ok(&f, status);
    assert_ok(&f, fixture_open(&f));
    cl_mem result = tn_device_buffer_handle(output);
    cl_context context = NULL;
    cl_device_id device = NULL;
    clGetMemObjectInfo(result, CL_MEM_CONTEXT, sizeof context, &context, NULL);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    float x[(OFFSET + BYTES) / sizeof(float)];
    for (size_t i = 0; i < TN_COUNT(x); i++) x[i] = (float)i;
    cl_mem frames = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
    assert_ok(&f, tn_context_set_output_buffer(f.context, 0, output, &f.why));
    tn_device_buffer* input = NULL;
    for (size_t offset = 0; offset <= OFFSET; offset += OFFSET) {
        assert_ok(&f, import(&f, frames, offset, BYTES, &input));
        assert_ok(&f, tn_context_set_input_buffer(f.context, 0, &f.inputs[0], input, &f.why));
        tn_device_buffer_release(input);
        assert_ok(&f, tn_context_run(f.context, &f.why));
        float y[COUNT];
        assert_int_equal(clEnqueueReadBuffer(queue, result, CL_TRUE, 0, BYTES, y, 0, NULL, NULL),
                         0);
        for (size_t i = 0; i < COUNT; i++) assert_true(y[i] == 2 * x[offset / sizeof(float) + i]);
    }
    assert_int_equal(fixture_plan(&f)->step_count, 2);

    assert_int_equal(import(&f, frames, OFFSET, 2 * BYTES, &input), TN_INVALID);
    assert_mentions(f.why.text, "within the 4352 of the cl_mem");
    cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_mem foreign = clCreateBuffer(other, 0, BYTES, NULL, NULL);
    assert_int_equal(import(&f, foreign, 0, BYTES, &input), TN_INVALID);
    assert_mentions(f.why.text, "no cl_mem of the backend's context");
    clReleaseMemObject(foreign);
    clReleaseContext(other);
    clReleaseMemObject(frames);
    clReleaseCommandQueue(queue);
    tn_device_buffer_release(output);
    fixture_close(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_reads_and_writes_the_applications_cl_mem)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
