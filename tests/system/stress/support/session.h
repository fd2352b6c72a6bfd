/// A model's file taken as far as a run, for the stress programs and benchmarks. They share these
/// options:
///
///     --backend IDS    --plugin FILE (no others are then discovered)    --option ID.KEY=VALUE
///     --threads N (1)  --cache DIR   --measure   --strict   --isolate
///     --mode NAME and --count N, which each program explains
#ifndef TENON_TESTS_SESSION_H
#define TENON_TESTS_SESSION_H

#include <tenon/tenon.h>

enum { MOST_LISTED = 16 };

typedef struct settings {
    tn_runtime_options runtime;
    tn_compile_options compile;
    const char* mode;
    long count;
    int model_count;
    char** models;
    const char* plugins[MOST_LISTED];
    const char* options[MOST_LISTED];
} settings;

void settings_parse(settings* out_settings, int argc, char** argv);

/// Prints, and ends the process with a failure.
__attribute__((format(printf, 1, 2))) _Noreturn void give_up(const char* format, ...);

/// Inputs, and the outputs that they gave.
typedef struct sample {
    uint32_t input_count;
    uint32_t output_count;
    tn_tensor* inputs;
    tn_tensor* outputs;
} sample;

/// Seeded inputs, in which every symbolic axis has `size` elements.
sample sample_for(const tn_model* model, int64_t size);
void sample_record(sample* self, const tn_context* context);
/// Gives up unless the context's outputs are the recorded ones.
void sample_check(const sample* self, const tn_context* context, const char* subject);
void sample_release(sample* self);

/// The caller sets the first two, and may lend it a runtime, or a compiled model.
typedef struct session {
    const settings* settings;
    const char* path;
    tn_runtime* runtime;
    tn_model* model;
    tn_compiled* compiled;
    tn_context* context;
    bool owns_runtime;
    tn_message why;
} session;

/// Makes the objects that are still missing, so a call that failed can be made again.
tn_status session_open(session* self);
/// Opens, and runs from the initial state.
tn_status session_run(session* self, const sample* given);
/// Runs, and gives up unless that yields the sample's outputs.
void session_check(session* self, const sample* expected);
/// Runs `sample_for(size)` and records its outputs, or gives up.
sample session_sample(session* self, int64_t size);
/// Gives up with the session's message unless `status` is `TN_OK`.
void session_require(const session* self, tn_status status);
/// Releases what it made. It can then be opened again.
void session_close(session* self);

#endif
