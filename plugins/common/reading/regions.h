/// What the branches and loops of all formats have in common.
#ifndef TENON_READING_REGIONS_H
#define TENON_READING_REGIONS_H

#include "schedule.h"

reader_region* reader_new_region(reader_schedule* s);
/// A value that lives in new variables, at the start of the current region.
reader_wire* reader_new_held(reader_schedule* s, const char* name, reader_kind kind);
/// What `held` has at the start of the current region.
reader_wire* reader_view_of(reader_schedule* s, const reader_wire* held);
/// Says which branch or loop gives `held` its value.
void reader_set_position(reader_wire* held, uint32_t position);
/// The first stage that is before nothing that the region has so far.
uint32_t reader_last_stage(const reader_region* region);

/// Whether shapes or a few given integers decide `condition`. A branch on it can stay in its stage,
/// which is then built for the side that is taken.
bool reader_is_decided(const reader_schedule* s, const reader_wire* condition);
/// What the `count` outputs of a branch follow from, before either side is known.
reader_wire* reader_start_outcomes(reader_schedule* s, const reader_wire* condition, size_t count);
/// Adds a `result` of the side that is on trial.
void reader_join_outcome(const reader_schedule* s, reader_wire* outcome, const reader_wire* result);
void reader_take_outcome(reader_wire* output, const reader_wire* outcome);

#endif
