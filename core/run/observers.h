/// Showing an application the steps of a routine's graphs as those of one plan.
#ifndef TENON_CORE_OBSERVERS_H
#define TENON_CORE_OBSERVERS_H

#include "run/interpreter.h"

/// An observer for the graphs, which passes on to the application's.
tn_observer tn_stage_observer(tn_interpreter* interpreter);
/// Before the current graph runs, and once it has its program.
tn_status tn_announce_graph(tn_interpreter* interpreter, tn_message* why);
/// At the end of a run.
void tn_report_events(const tn_interpreter* interpreter);

/// The plans of the graphs that the last run reached, as one, in `region`. NULL without memory. The
/// compiled model's lock is held.
const tn_plan* tn_join_plans(const tn_interpreter* interpreter, const tn_tensor* inputs,
                             tn_region* region);

#endif
