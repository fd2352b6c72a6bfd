/// Running a reproducer on the reference backend, and holding another backend to that.
#ifndef TENON_CONFORMANCE_EXCERPT_H
#define TENON_CONFORMANCE_EXCERPT_H

#include "../result.h"
#include "../tolerance.h"
#include "reproducer.h"

/// A reproducer's graph, compiled and bound to its inputs.
typedef struct excerpt {
    const reproducer* source;
    tn_model* model;
    tn_compiled* compiled;
    tn_context* context;
    const tn_plan* plan;
    bool is_reference;    ///< False if the reference backend left a node to the other.
    double magnitude;     ///< What its data multiplies the scale of a tolerance by.
    double operand_peak;  ///< The largest magnitude among its nodes' operands.
} excerpt;

/// Runs `source` on the backend `reference`. What that declines, such as a custom op, goes to the
/// backend that `source` names. `excerpt_release` is due after a failure too.
tn_status excerpt_compute(excerpt* out_excerpt, const reproducer* source, tn_runtime* runtime,
                          const char* reference, tn_message* why);
void excerpt_release(excerpt* self);

/// Compiles `source` on the backend that it names, with its settings, and binds it. What that
/// declines goes to `fallback`. The three texts may be NULL. `excerpt_release` is due in any case.
tn_status excerpt_open(excerpt* out_excerpt, const reproducer* source, tn_runtime* runtime,
                       const char* fallback, const char* device, const char* cache,
                       tn_message* why);
/// Makes `result` unsupported or failed, as `status` from there says.
void excerpt_note_refusal(tn_status status, const tn_message* why, case_result* result);

/// A backend's results for an excerpt, and how far each may lie from the reference backend's.
typedef struct excerpt_outputs {
    uint32_t count;
    void** data;  ///< NULL entries until it has run.
    tolerance* limits;
} excerpt_outputs;

excerpt_outputs excerpt_outputs_of(const excerpt* expected, tn_runtime* runtime);
void excerpt_outputs_release(excerpt_outputs* self);

/// Runs the graph of `expected` on the backend that its source names. It fills `outputs`, and
/// widens their limits by what that backend declares. `result` passes if it ran.
void excerpt_run(const excerpt* expected, tn_runtime* runtime, const char* device,
                 const char* cache, excerpt_outputs* outputs, case_result* result);
/// The same, and compares the outputs.
void excerpt_judge(const excerpt* expected, tn_runtime* runtime, const char* device,
                   const char* cache, case_result* result);

/// The largest finite element of a float tensor; 0 for any other.
double largest_magnitude(const tn_tensor* tensor);

/// The nodes and their operands, in words.
void excerpt_describe(const excerpt* self, char* out_text, size_t size);

/// The TN_BACKEND_ bits of the backend `id`.
uint32_t backend_flags_of(tn_runtime* runtime, const char* id);

#endif
