/// What can be known of a model before its shapes are.
#ifndef TFLITE_SURVEY_H
#define TFLITE_SURVEY_H

#include <tenon/plugin/host.h>

#include "format/file.h"
#include "unsupported.h"

/// Visits all that subgraph `entry` can run. Fails if it is damaged, or has ops or tensor types
/// that Tenon lacks; every such op is named. With `unsupported`, it lists those there instead.
/// `out_is_one_graph` says that there is no branch or loop, and no computed operand decides a size.
tn_status tfl_survey(const tn_host* host, tfl_file* file, uint32_t entry,
                     reader_unsupported* unsupported, bool* out_is_one_graph, tn_message* why);

/// The subgraph that gives the variables of `entry` their first values, if `entry` leaves calling
/// it to another signature; else -1.
int64_t tfl_shared_initialiser(tfl_file* file, uint32_t entry);

#endif
