/// Which of a subgraph's operators matter. The others are left out, whatever types they have.
#ifndef TFLITE_LIVENESS_H
#define TFLITE_LIVENESS_H

#include "format/file.h"

/// Sets the entry of `out_read`, which has one for each tensor and starts false, of every tensor
/// that subgraph `index` returns or needs. Gives up when it has counted `*steps_left` below zero.
void tfl_mark_read(tfl_file* file, uint32_t index, bool* out_read, int64_t* steps_left);

/// Whether the operator writes a tensor that is `read`, or may have another effect.
bool tfl_is_needed(const tfl_subgraph* subgraph, tfl_operator source, const bool* read);

#endif
