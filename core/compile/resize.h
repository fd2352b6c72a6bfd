/// Giving a program new sizes in place, with the workloads that it has.
#ifndef TENON_CORE_RESIZE_H
#define TENON_CORE_RESIZE_H

#include "compile/program.h"

/// The last stage of planning: notes what varies, and what cannot follow.
void tn_prepare_resizing(tn_program* program);

// These go by the sizes that the program's specialisation was last evaluated for.

/// Whether they are of the program's class: the same dimensions are 0 and 1, and where placement
/// had a choice, each symbol is within the same power of four.
bool tn_program_is_in_class(const tn_program* program);
bool tn_program_can_resize(const tn_program* program);

/// What a resize did, for whoever has bound the program's steps.
typedef struct tn_resize {
    uint64_t symbols;  ///< The steps that depend on these have changed.
    bool has_moved;    ///< The offsets in an arena have.
} tn_resize;

/// Nothing else may be using the program. False, with the program spoilt, if it cannot follow.
bool tn_program_resize(tn_program* program, tn_resize* out_resize);

#endif
