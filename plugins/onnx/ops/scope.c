#include "scope.h"

#include "packed.h"

/// For names, calls and tables. A node takes about 500 bytes; weights take none.
enum { MAX_SCRATCH_BYTES = 1 << 30 };

static void fail_for_memory(const onnx_emitter* emitter) {
    tn_message why;
    const tn_status status = onnx_no_memory(&why);
    emitter->builder->record_error(emitter->builder, status, why.text);
}

void* onnx_emitter_allocate(onnx_emitter* emitter, size_t count, size_t size) {
    if (size && count > (MAX_SCRATCH_BYTES - emitter->scratch_bytes) / size) {
        tn_build_fail(emitter->builder, TN_UNSUPPORTED, "reading the model takes more than %d MiB",
                      MAX_SCRATCH_BYTES >> 20);
        return NULL;
    }
    emitter->scratch_bytes += count * size;
    void* memory = reader_allocate(&emitter->scratch, count, size);
    if (!memory) fail_for_memory(emitter);
    return memory;
}

void onnx_define(onnx_scope* scope, const char* name, onnx_value value) {
    name = onnx_text(name);
    onnx_value* kept = onnx_emitter_allocate(scope->emitter, 1, sizeof *kept);
    if (!kept) return;
    *kept = value;
    if (!onnx_names_set(&scope->values, &scope->emitter->scratch, name, kept)) {
        fail_for_memory(scope->emitter);
    }
}

onnx_value onnx_look_up(const onnx_scope* scope, const char* name) {
    tn_builder* builder = scope->emitter->builder;
    for (; scope; scope = scope->outer) {
        onnx_value* value = onnx_names_find(&scope->values, name);
        if (!value) continue;
        if (value->initializer && !value->tensor) {
            value->tensor = onnx_build_initializer(builder, value->initializer);
        }
        return *value;
    }
    tn_build_fail(builder, TN_INVALID,
                  "\"%s\" is read, but it is no input or initializer, and no node can produce it",
                  name);
    return (onnx_value){0};
}
