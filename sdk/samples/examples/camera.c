/// `camera libtenon-npu.so` runs a model on frames that never pass through the host's arena. Its
/// input is a dma-buf, its output is a buffer of the NPU's, and the tensor between the NPU's two
/// programs has padded channels. A memfd stands in for the camera.
#include <sys/mman.h>
#include <tenon/tenon.h>
#include <unistd.h>

enum { SIDE = 8, COLOURS = 3, VALUES = SIDE * SIDE * COLOURS, FRAMES = 3 };

static const tn_tensor picture = {sizeof picture, TN_F32, 4, .dims = {1, SIDE, SIDE, COLOURS}};

/// y = 2x + 1
static void emit(tn_source* source, tn_builder* builder) {
    (void)source;
    const tn_tensor* x = builder->input(builder, 0);
    const tn_tensor* doubled = tn_build_binary(builder, TN_BINARY_ADD, x, x);
    builder->output(builder, 0, tn_build_binary_scalar(builder, TN_BINARY_ADD, doubled, 1));
}

typedef struct pipeline {
    int camera;
    tn_runtime* runtime;
    tn_model* model;
    tn_compiled* compiled;
    tn_context* context;
    tn_device_buffer* frame;
    tn_device_buffer* result;
} pipeline;

static tn_status compile(pipeline* p, const char* plugin, tn_message* why) {
    static const tn_tensor* const pictures[] = {&picture};
    static tn_source source = {sizeof source,       1,           1, .inputs = pictures,
                               .outputs = pictures, .emit = emit};
    const tn_compile_options options = {sizeof options, TN_COMPILE_STRICT, .backends = "npu",
                                        .options = (const char*[]){"npu.instructions=1"},
                                        .option_count = 1};
    TN_TRY(tn_runtime_create(NULL, &p->runtime, why));
    TN_TRY(tn_runtime_load_plugin(p->runtime, plugin, NULL, why));
    TN_TRY(tn_model_create(p->runtime, &source, &p->model, why));
    TN_TRY(tn_compile(p->model, &options, &p->compiled, why));
    return tn_context_create(p->compiled, &p->context, why);
}

static tn_status connect_buffers(pipeline* p, tn_message* why) {
    const size_t bytes = tn_tensor_bytes(&picture);
    if (p->camera < 0 || ftruncate(p->camera, (off_t)bytes) != 0)
        return tn_fail(why, TN_IO_ERROR, "there is no memory for a frame");
    const tn_buffer_desc frame = {sizeof frame, TN_BUFFER_DMA_BUF, bytes, .fd = p->camera};
    const tn_buffer_desc result = {sizeof result, TN_BUFFER_NEW, bytes};
    TN_TRY(tn_device_buffer_create(p->runtime, "npu", &frame, &p->frame, why));
    TN_TRY(tn_device_buffer_create(p->runtime, "npu", &result, &p->result, why));
    TN_TRY(tn_context_set_input_buffer(p->context, 0, &picture, p->frame, why));
    return tn_context_set_output_buffer(p->context, 0, p->result, why);
}

static tn_status run_frame(pipeline* p, int number, tn_message* why) {
    float pixels[VALUES];
    for (int i = 0; i < VALUES; i++) pixels[i] = (float)number;
    if (pwrite(p->camera, pixels, sizeof pixels, 0) != sizeof pixels)
        return tn_fail(why, TN_IO_ERROR, "the frame cannot be written");
    TN_TRY(tn_context_run(p->context, why));
    // The example NPU's handles are addresses.
    const float* y = tn_device_buffer_handle(p->result);
    printf("frame %d gives %g\n", number, y[VALUES - 1]);
    return TN_OK;
}

static tn_status print_plan(pipeline* p, tn_message* why) {
    const tn_plan* plan = NULL;
    TN_TRY(tn_context_plan(p->context, &plan, why));
    int padded = 0;
    for (uint32_t i = 0; i < plan->node_count; i++)
        padded += plan->nodes[i]->node->outputs[0]->layout != 0;
    printf("%llu bytes transferred, %d tensor padded\n", (unsigned long long)plan->transfer_bytes,
           padded);
    return TN_OK;
}

int main(int argc, char** argv) {
    pipeline p = {memfd_create("camera", MFD_CLOEXEC)};
    tn_message why = {"usage: camera libtenon-npu.so"};
    tn_status status = argc == 2 ? compile(&p, argv[1], &why) : TN_INVALID;
    if (status == TN_OK) status = connect_buffers(&p, &why);
    for (int i = 1; i <= FRAMES && status == TN_OK; i++) status = run_frame(&p, i, &why);
    if (status == TN_OK) status = print_plan(&p, &why);
    if (status != TN_OK) fprintf(stderr, "%s\n", why.text);
    tn_device_buffer_release(p.frame);
    tn_device_buffer_release(p.result);
    tn_context_release(p.context);
    tn_compiled_release(p.compiled);
    tn_model_release(p.model);
    tn_runtime_release(p.runtime);
    if (p.camera >= 0) close(p.camera);
    return status != TN_OK;
}
