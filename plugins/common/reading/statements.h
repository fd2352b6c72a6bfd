/// The routine of a schedule.
#ifndef TENON_READING_STATEMENTS_H
#define TENON_READING_STATEMENTS_H

#include "schedule.h"

/// One graph of a routine.
typedef struct reader_stage {
    tn_statement statement;
    const reader_schedule* schedule;
    reader_list inputs;  ///< Wires.
    reader_list steps;   ///< In order.
    reader_list writes;
} reader_stage;

/// Whether the core follows the elements of such a stage's input as symbols.
bool reader_is_few_integers(const tn_tensor* declared);

/// Starts the main region, and returns the wires of the source's inputs.
reader_wire** reader_start_routine(reader_schedule* s);
/// `outputs` are the source's, and are tensors. The routine lives in the schedule's arena.
const tn_routine* reader_finish_routine(reader_schedule* s, reader_wire* const* outputs);

#endif
