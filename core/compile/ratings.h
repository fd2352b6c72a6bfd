/// What a backend without estimates was timed to be good at. Default placement gives it a node that
/// another backend takes only if its rating says that it is faster on that op.
#ifndef TENON_CORE_RATINGS_H
#define TENON_CORE_RATINGS_H

#include "device/backend_set.h"

enum { TN_OP_LIMIT = TN_OP_CUSTOM + 1 };

/// It serves graphs with the same kinds of nodes and about as much work. It is stored as it is.
typedef struct tn_rating {
    uint64_t kinds;  ///< A hash of the kinds of the nodes that it is about.
    double work_ns;  ///< Their estimated time on the other backends.
    /// By op, the backend's time as a share of the others'. 0 where it is not faster.
    float shares[TN_OP_LIMIT];
} tn_rating;

bool tn_rating_wins_any(const tn_rating* rating);

/// The rating that serves the graph which `subject` describes, from this compiled model or from the
/// cache; or NULL.
const tn_rating* tn_find_rating(tn_backend_set* backend_set, uint32_t index,
                                const tn_rating* subject);

/// Keeps a copy for this compiled model, and in the cache if `is_lasting`.
tn_status tn_keep_rating(tn_backend_set* backend_set, uint32_t index, const tn_rating* rating,
                         bool is_lasting, tn_message* why);

#endif
