/// A run's outputs, without those that are carried: saved, summarised, or ranked as classes.
#ifndef TENON_CLI_OUTPUTS_H
#define TENON_CLI_OUTPUTS_H

#include <jansson.h>

#include "files/labels.h"
#include "session.h"

/// Creates `directory` if need be, claims its output_N.npy, and retires those that an earlier run
/// had beyond this model's, and a demo's picture. Call it once the inputs are claimed. Both do
/// nothing for NULL.
tn_status outputs_claim(const cli_session* session, const char* directory, tn_message* why);
tn_status outputs_write(const cli_session* session, const char* directory, tn_message* why);

/// Each output's name, shape, and the range and mean of its real values.
void outputs_print(const cli_session* session);
json_t* outputs_json(const cli_session* session);

/// The backends that gave way in the last run, each with "backend", "kind", "reason" and "nodes".
json_t* outputs_fallbacks(const cli_session* session);

/// The best classes, as objects with "index", "label" and "score". They come from the first output
/// that the labels fit best.
tn_status outputs_classify(const cli_session* session, const label_list* labels,
                           json_t** out_classes, tn_message* why);

#endif
