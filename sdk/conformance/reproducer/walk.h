/// A pass over the steps of a plan, which hands each step's results on to the next.
#ifndef TENON_CONFORMANCE_WALK_H
#define TENON_CONFORMANCE_WALK_H

#include <common/byte_sink.h>

#include "excerpt.h"

/// How a backend is held to the reference one.
typedef struct comparison {
    tn_runtime* runtime;
    tn_runtime* reference_runtime;  ///< It may be the same.
    const char* reference;          ///< Its id.
    /// The tested backend and its settings, without a graph. The options may be any backend's.
    reproducer settings;
    const char* device;  ///< These three may be NULL.
    const char* cache;
    void (*on_step)(const case_result* so_far);
} comparison;

typedef struct plan_walk {
    const comparison* setup;
    tn_context* context;
    const tn_plan* plan;
    uint32_t id_limit;
    void** values;         ///< By tensor id.
    uint32_t state_count;  ///< How many of the last of the plan's sources are states.
} plan_walk;

/// Starts with the values that the plan has itself. The caller adds those of the inputs.
plan_walk walk_begin(const comparison* setup, tn_context* context, const tn_plan* plan);
void walk_end(plan_walk* self);

/// Copies `data`, or zeros if that is NULL, as the value of `tensor`. Returns the copy.
void* walk_keep(const plan_walk* self, const tn_tensor* tensor, const void* data);

/// Transfers have no nodes, and a step without results has nothing to compare.
bool step_computes(const tn_plan_step* step);

/// Some steps of a plan as a reproducer, whose inputs are borrowed from the walk.
typedef struct plan_part {
    reproducer source;
    byte_sink graph;
} plan_part;

/// The steps from `first` up to `end`, for `backend`. `part_release` is due after a failure too.
tn_status walk_cut(const plan_walk* self, uint32_t first, uint32_t end, const char* backend,
                   plan_part* out_part, tn_message* why);
void part_release(plan_part* self);

/// Cuts step `index` out, and runs it on the reference backend. Both are to be released.
tn_status walk_compute(const plan_walk* self, uint32_t index, const char* backend,
                       plan_part* out_part, excerpt* out_expected, tn_message* why);

/// Keeps the results of step `index` from `expected`.
void walk_pass_on(const plan_walk* self, uint32_t index, const excerpt* expected);

#endif
