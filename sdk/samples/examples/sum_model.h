/// A model built in code, y = x + 2, for the examples that need no file.
#ifndef EXAMPLE_SUM_MODEL_H
#define EXAMPLE_SUM_MODEL_H

#include <tenon/tenon.h>

static void emit_sum(tn_source* source, tn_builder* builder) {
    (void)source;
    const tn_tensor* x = builder->input(builder, 0);
    builder->output(builder, 0, tn_build_binary_scalar(builder, TN_BINARY_ADD, x, 2));
}

static const tn_tensor scalar = {.struct_size = sizeof scalar, .dtype = TN_F32};

/// A context for the model on `backend` alone. It keeps alive all that it was made from.
static tn_status open_sum(tn_runtime* runtime, const char* backend, tn_context** out_context,
                          tn_message* why) {
    static const tn_tensor* const scalars[] = {&scalar};
    static tn_source source = {sizeof source,   1, 1, .inputs = scalars, .outputs = scalars,
                               .emit = emit_sum};
    const tn_compile_options options = {sizeof options, TN_COMPILE_STRICT, .backends = backend};
    tn_model* model = NULL;
    tn_compiled* compiled = NULL;
    tn_status status = tn_model_create(runtime, &source, &model, why);
    if (status == TN_OK) status = tn_compile(model, &options, &compiled, why);
    if (status == TN_OK) status = tn_context_create(compiled, out_context, why);
    tn_compiled_release(compiled);
    tn_model_release(model);
    return status;
}

static tn_status print_sum(const char* label, tn_context* context, tn_message* why) {
    static const float five = 5;
    tn_tensor input = scalar;
    input.data = &five;
    TN_TRY(tn_context_set_input(context, 0, &input, why));
    TN_TRY(tn_context_run(context, why));
    printf("%s: 5 + 2 = %g\n", label, *(const float*)tn_context_output(context, 0)->data);
    return TN_OK;
}

#endif
