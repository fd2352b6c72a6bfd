/// Walks a model's subgraphs for one specialisation.
#ifndef TFLITE_WALK_H
#define TFLITE_WALK_H

#include "ops/emitter.h"

/// Where a run starts: a subgraph, and the tensors in it that are the model's ends.
typedef struct tfl_entry {
    uint32_t subgraph;
    tfl_ints inputs;
    tfl_ints outputs;
} tfl_entry;

void tfl_emit_model(tfl_file* file, const tfl_entry* entry, tn_builder* builder);

#endif
