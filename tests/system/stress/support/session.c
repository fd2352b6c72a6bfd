#include "session.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

void give_up(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    // Other threads may still be running.
    _exit(EXIT_FAILURE);
}

static void add_to_list(const char** list, uint32_t* count, const char* item) {
    if (*count == MOST_LISTED) give_up("an option is given more than %d times", MOST_LISTED);
    list[(*count)++] = item;
}

void settings_parse(settings* out_settings, int argc, char** argv) {
    static const struct option known[] = {
        {"backend", required_argument, NULL, 'b'},
        {"plugin", required_argument, NULL, 'p'},
        {"option", required_argument, NULL, 'o'},
        {"threads", required_argument, NULL, 't'},
        {"cache", required_argument, NULL, 'c'},
        {"mode", required_argument, NULL, 'm'},
        {"count", required_argument, NULL, 'n'},
        {"measure", no_argument, NULL, 'M'},
        {"strict", no_argument, NULL, 'S'},
        {"isolate", no_argument, NULL, 'I'},
        {0},
    };
    settings* s = out_settings;
    *s = (settings){{sizeof s->runtime, .plugin_paths = s->plugins},
                    {sizeof s->compile, .thread_count = 1, .options = s->options},
                    .mode = ""};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
            case 'b': s->compile.backends = optarg; break;
            case 'p': add_to_list(s->plugins, &s->runtime.plugin_path_count, optarg); break;
            case 'o': add_to_list(s->options, &s->compile.option_count, optarg); break;
            case 't': s->compile.thread_count = (uint32_t)strtoul(optarg, NULL, 10); break;
            case 'c': s->compile.cache_directory = optarg; break;
            case 'm': s->mode = optarg; break;
            case 'n': s->count = strtol(optarg, NULL, 10); break;
            case 'M': s->compile.flags |= TN_COMPILE_MEASURE; break;
            case 'S': s->compile.flags |= TN_COMPILE_STRICT; break;
            case 'I': s->runtime.flags |= TN_RUNTIME_ISOLATE; break;
            default: give_up("tests/system/stress/support/session.h lists the options");
        }
    }
    if (s->runtime.plugin_path_count) s->runtime.flags |= TN_RUNTIME_NO_DISCOVERY;
    s->models = argv + optind;
    s->model_count = argc - optind;
    if (s->model_count == 0) give_up("name a model");
}

static void* zeroed(size_t bytes) {
    void* memory = calloc(1, bytes + 1);
    if (!memory) give_up("out of memory");
    return memory;
}

/// Wide integers may be indices or sizes, so they are 1.
static void fill(const tn_tensor* input, void* data, uint64_t state) {
    for (int64_t i = 0; i < tn_tensor_count(input); i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const uint8_t byte = (uint8_t)(state >> 56);
        switch (input->dtype) {
            case TN_F32: ((float*)data)[i] = (float)byte / 128 - 1; break;
            case TN_I64: ((int64_t*)data)[i] = 1; break;
            case TN_I32: ((int32_t*)data)[i] = 1; break;
            case TN_BOOL: ((uint8_t*)data)[i] = byte & 1; break;
            case TN_I8:
            case TN_U8: ((uint8_t*)data)[i] = byte; break;
            default: ((uint16_t*)data)[i] = (uint16_t)(0x3C00 + byte); break;
        }
    }
}

sample sample_for(const tn_model* model, int64_t size) {
    const tn_model_info* info = tn_model_describe(model);
    sample made = {info->input_count, info->output_count,
                   zeroed(info->input_count * sizeof(tn_tensor)),
                   zeroed(info->output_count * sizeof(tn_tensor))};
    for (uint32_t i = 0; i < made.input_count; i++) {
        const tn_tensor* declared = info->inputs[i];
        tn_tensor* input = &made.inputs[i];
        *input = tn_tensor_of(declared->dtype, declared->rank, declared->dims);
        for (uint32_t axis = 0; axis < input->rank; axis++) {
            if (input->dims[axis] < 0) input->dims[axis] = size;
        }
        void* data = zeroed(tn_tensor_bytes(input));
        fill(input, data, (uint64_t)size << 32 | i);
        input->data = data;
    }
    return made;
}

void sample_record(sample* self, const tn_context* context) {
    for (uint32_t i = 0; i < self->output_count; i++) {
        const tn_tensor* output = tn_context_output(context, i);
        const size_t bytes = tn_tensor_bytes(output);
        self->outputs[i] = tn_tensor_of(output->dtype, output->rank, output->dims);
        self->outputs[i].data = memcpy(zeroed(bytes), output->data, bytes);
    }
}

/// Measuring may move a node to a backend that rounds otherwise.
static bool agree(const tn_tensor* actual, const tn_tensor* expected) {
    if (actual->dtype != expected->dtype || !tn_same_shape(actual, expected)) return false;
    if (memcmp(actual->data, expected->data, tn_tensor_bytes(actual)) == 0) return true;
    if (actual->dtype != TN_F32) return false;
    const float* x = actual->data;
    const float* y = expected->data;
    for (int64_t i = 0; i < tn_tensor_count(actual); i++) {
        if (!(fabsf(x[i] - y[i]) <= 1e-4F * (1 + fabsf(y[i])))) return false;
    }
    return true;
}

void sample_check(const sample* self, const tn_context* context, const char* subject) {
    for (uint32_t i = 0; i < self->output_count; i++) {
        if (!agree(tn_context_output(context, i), &self->outputs[i]))
            give_up("%s: output %u is wrong", subject, i);
    }
}

void sample_release(sample* self) {
    for (uint32_t i = 0; i < self->input_count; i++) free((void*)self->inputs[i].data);
    for (uint32_t i = 0; i < self->output_count; i++) free((void*)self->outputs[i].data);
    free(self->inputs);
    free(self->outputs);
}

static tn_status compile(session* self) {
    if (!self->runtime) {
        self->owns_runtime = true;
        TN_TRY(tn_runtime_create(&self->settings->runtime, &self->runtime, &self->why));
    }
    if (!self->model) {
        TN_TRY(tn_model_load(self->runtime, self->path, NULL, &self->model, &self->why));
    }
    return tn_compile(self->model, &self->settings->compile, &self->compiled, &self->why);
}

tn_status session_open(session* self) {
    if (!self->compiled) TN_TRY(compile(self));
    return self->context ? TN_OK : tn_context_create(self->compiled, &self->context, &self->why);
}

tn_status session_run(session* self, const sample* given) {
    TN_TRY(session_open(self));
    tn_context_reset(self->context);
    for (uint32_t i = 0; i < given->input_count; i++) {
        TN_TRY(tn_context_set_input(self->context, i, &given->inputs[i], &self->why));
    }
    return tn_context_run(self->context, &self->why);
}

void session_require(const session* self, tn_status status) {
    if (status != TN_OK) give_up("%s: %s", self->path, self->why.text);
}

void session_check(session* self, const sample* expected) {
    session_require(self, session_run(self, expected));
    sample_check(expected, self->context, self->path);
}

sample session_sample(session* self, int64_t size) {
    session_require(self, session_open(self));
    sample made = sample_for(self->model, size);
    session_require(self, session_run(self, &made));
    sample_record(&made, self->context);
    return made;
}

void session_close(session* self) {
    tn_context_release(self->context);
    if (self->model) tn_compiled_release(self->compiled);
    tn_model_release(self->model);
    if (self->owns_runtime) tn_runtime_release(self->runtime);
    *self = (session){self->settings, self->path, self->owns_runtime ? NULL : self->runtime,
                      .compiled = self->model ? NULL : self->compiled};
}
