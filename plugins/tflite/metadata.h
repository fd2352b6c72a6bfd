/// The TFLITE_METADATA buffer: how a model's author says that its inputs are prepared.
#ifndef TFLITE_METADATA_H
#define TFLITE_METADATA_H

#include <tenon/metadata.h>
#include <tenon/plugin/host.h>

#include "walk.h"

/// Copies what is said of the inputs of `entry` into a list for `tn_source.metadata`, which is one
/// block for `host->release`. It is NULL where there is no metadata, or it is damaged: a model runs
/// without it. `file` has passed `tfl_file_check`.
tn_status tfl_read_metadata(const tn_host* host, tfl_file* file, const tfl_entry* entry,
                            const tn_metadata* const** out_list, tn_message* why);

#endif
