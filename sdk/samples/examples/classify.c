/// Runs a model on zeros and prints where its first output is largest: the C API from end to end.
#include <stdlib.h>
#include <tenon/tenon.h>

typedef struct session {
    tn_runtime* runtime;
    tn_model* model;
    tn_compiled* compiled;
    tn_context* context;
    void* input;
} session;

static tn_status classify(session* s, const char* path, tn_message* why) {
    TN_TRY(tn_runtime_create(NULL, &s->runtime, why));
    TN_TRY(tn_model_load(s->runtime, path, NULL, &s->model, why));
    TN_TRY(tn_compile(s->model, NULL, &s->compiled, why));
    TN_TRY(tn_context_create(s->compiled, &s->context, why));

    const tn_model_info* info = tn_model_describe(s->model);
    if (info->input_count != 1) return tn_fail(why, TN_INVALID, "%s needs several inputs", path);
    tn_tensor input = *info->inputs[0];
    for (uint32_t axis = 0; axis < input.rank; axis++) {
        if (input.dims[axis] < 0) input.dims[axis] = 1;
    }
    input.data = s->input = calloc(1, tn_tensor_bytes(&input) + 1);  // It may be empty.
    TN_TRY(tn_context_set_input(s->context, 0, &input, why));
    TN_TRY(tn_context_run(s->context, why));

    const tn_tensor* output = tn_context_output(s->context, 0);
    if (output->dtype != TN_F32) return tn_fail(why, TN_INVALID, "the output is not f32");
    const float* scores = output->data;
    int64_t best = 0;
    for (int64_t i = 1; i < tn_tensor_count(output); i++) {
        if (scores[i] > scores[best]) best = i;
    }
    printf("class %lld\n", (long long)best);
    return TN_OK;
}

int main(int argc, char** argv) {
    session s = {0};
    tn_message why = {"usage: classify MODEL"};
    const tn_status status = argc == 2 ? classify(&s, argv[1], &why) : TN_INVALID;
    if (status != TN_OK) fprintf(stderr, "%s\n", why.text);
    tn_context_release(s.context);
    tn_compiled_release(s.compiled);
    tn_model_release(s.model);
    tn_runtime_release(s.runtime);
    free(s.input);
    return status != TN_OK;
}
