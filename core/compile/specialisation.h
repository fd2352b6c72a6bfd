/// A specialisation: a model's graph, built and rewritten once for all the inputs that its guards
/// admit. Programs are planned from it. Its user serialises all calls.
#ifndef TENON_CORE_SPECIALISATION_H
#define TENON_CORE_SPECIALISATION_H

#include "compile/request.h"

/// What an attempt at planning has shown to be in the way.
enum {
    TN_KEEP_FACTORS = 1 << 0,       ///< Folding them into weights overflows.
    TN_KEEP_PINNED_NODES = 1 << 1,  ///< A pin names a node inside a pattern.
    /// What depends only on shapes is folded for each program, as the backends do not take it.
    TN_FOLD_SIZES = 1 << 2,
    TN_USE_NUMBERS = 1 << 3,  ///< There are no symbols.
};

typedef struct tn_specialisation {
    tn_dag dag;
    uint32_t references;
    uint32_t restraints;
    uint32_t reported_fallbacks;  ///< How many nodes the last notice was about.
} tn_specialisation;

/// Builds one for the request's inputs, with one reference.
tn_status tn_specialise(tn_backend_set* backend_set, const tn_request* request, uint32_t restraints,
                        tn_specialisation** out_specialisation, tn_message* why);
void tn_specialisation_release(tn_specialisation* specialisation);

#endif
