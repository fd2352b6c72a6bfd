/// Constants and their folding. A small one is computed at once. A large one is read from its file,
/// or computed, when a workload is made from it, and dropped when nothing holds it. So a model's
/// weights are never all in memory twice.
#ifndef TENON_CORE_CONSTANTS_H
#define TENON_CORE_CONSTANTS_H

#include "graph/dag.h"

/// Makes `value` the constant with these bytes.
void tn_constant_define(tn_dag* dag, tn_value* value, const void* data, bool borrow);

/// Makes the outputs of `vertex` constants, if its inputs all are and a backend can run it within
/// the limit.
bool tn_constant_fold(tn_dag* dag, tn_vertex* vertex);
/// In operations, for the whole graph. It grows as the source adds constants.
double tn_folding_limit(const tn_dag* dag);

/// Gives a constant its data. It keeps that until `holds` is 0 in a call of `tn_constant_let_go`.
bool tn_constant_materialise(tn_dag* dag, tn_value* value);

/// Says whether the f32 `value` is a constant that is finite, as far as that is known. If it is
/// computed later and is not, `dag->watched_overflow` is set.
bool tn_constant_watch(tn_dag* dag, tn_value* value);

/// Takes one from `holds`.
void tn_constant_let_go(tn_dag* dag, tn_value* value);

/// Lets go of the constants that were kept because they had been computed again and again.
void tn_constants_let_go_kept(tn_dag* dag);

/// Whether a workload with these needs can read the constant's data where it is.
bool tn_constant_suits(const tn_dag* dag, const tn_value* value, uint32_t alignment,
                       uint32_t over_read);

#endif
