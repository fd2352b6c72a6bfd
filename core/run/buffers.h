/// A context's inputs and outputs that are in the application's device buffers. They are numbered
/// together, the inputs first.
#ifndef TENON_CORE_BUFFERS_H
#define TENON_CORE_BUFFERS_H

#include "run/runner.h"

static inline bool tn_has_buffer(const tn_runner* runner, uint32_t operand) {
    return runner->buffers && runner->buffers[operand];
}

/// Lets go of the operand's buffer, if it has one.
void tn_drop_buffer(tn_runner* runner, uint32_t operand);

/// Gives `runner` room for buffers, unless it has that. False without memory.
bool tn_reserve_buffers(tn_runner* runner, tn_region* region);

// These are for a runner that has `buffers`.

/// Brings `spaces` up to date, before a program is chosen.
tn_status tn_find_buffer_spaces(tn_runner* runner, tn_message* why);
/// Lends the runner of a routine's graph those that `statement` reads, for one turn.
tn_status tn_lend_buffers(const tn_runner* runner, const tn_statement* statement,
                          tn_runner* borrower, tn_region* region, tn_message* why);
/// Checks the buffers against the first instance, and makes them its externals.
tn_status tn_locate_buffers(tn_runner* runner, tn_message* why);

#endif
