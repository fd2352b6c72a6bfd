/// Walks a model's subgraphs for one graph.
#ifndef TFLITE_WALK_H
#define TFLITE_WALK_H

#include "ops/emitter.h"

/// The loops of CALL_ONCE are always unrolled, so one that never ends has to be stopped.
enum { TFL_MAX_STEPS_IN_CALLS = 1 << 16 };

/// Where a run starts: a subgraph, and the tensors in it that are the model's ends.
typedef struct tfl_entry {
    uint32_t subgraph;
    tfl_ints inputs;
    tfl_ints outputs;
} tfl_entry;

/// Fails unless subgraph `index` may be called, inside `depth` other calls, with these numbers of
/// arguments and results.
tn_status tfl_check_call(const tfl_subgraph* subgraph, uint32_t index, bool is_running,
                         uint32_t depth, uint32_t count, uint32_t result_count, tn_message* why);

/// Emits a model that is one graph.
void tfl_emit_model(tfl_file* file, const tfl_entry* entry, tn_builder* builder);

/// Starts a graph, and returns the frame of the entry. NULL on failure.
tfl_frame* tfl_start_emitter(tfl_file* file, const tfl_entry* entry, tn_builder* builder,
                             tfl_emitter* out_emitter);
/// NULL on failure.
tfl_frame* tfl_frame_of(tfl_emitter* emitter, int64_t subgraph);
/// Emits an operator on the values in its frame, or with `half` one of its `tfl_halves`.
void tfl_emit_operator(tfl_op* op, uint32_t index, const tn_tensor* (*half)(tfl_op* op));

#endif
