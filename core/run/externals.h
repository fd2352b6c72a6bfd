/// The memory outside a context's arenas that a run reads and writes.
#ifndef TENON_CORE_EXTERNALS_H
#define TENON_CORE_EXTERNALS_H

#include "run/runner.h"

/// Finds the memory of the first instance's inputs, states and outputs.
tn_status tn_locate_externals(tn_runner* runner, tn_message* why);
/// Gives an output, whose tensor has its shape, its `data`. The runner's spans are those of its
/// inputs.
tn_status tn_locate_output(tn_runner* runner, uint32_t index, tn_message* why);

#endif
