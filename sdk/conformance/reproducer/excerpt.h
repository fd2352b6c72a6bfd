/// Running a reproducer on the reference backend, and holding another backend to that.
#ifndef TENON_CONFORMANCE_EXCERPT_H
#define TENON_CONFORMANCE_EXCERPT_H

#include "../result.h"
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

/// Runs the same on the backend that `expected->source` names, with its settings, and fills
/// `result`. `device` and `cache` may be NULL.
void excerpt_judge(const excerpt* expected, tn_runtime* runtime, const char* device,
                   const char* cache, case_result* result);

/// The nodes and their operands, in words.
void excerpt_describe(const excerpt* self, char* out_text, size_t size);

/// The TN_BACKEND_ bits of the backend `id`.
uint32_t backend_flags_of(tn_runtime* runtime, const char* id);

#endif
