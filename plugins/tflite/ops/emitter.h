/// The state that ops share while they add their nodes to one graph.
///
/// Errors are the builder's, and as sticky: after one, a tensor is a placeholder scalar.
#ifndef TFLITE_EMITTER_H
#define TFLITE_EMITTER_H

#include <tenon/build_ops.h>
#include <tenon/sizes.h>

#include "format/file.h"

typedef struct tfl_ints {
    uint32_t count;
    const int64_t* at;
} tfl_ints;

/// A variable tensor or a resource variable.
typedef struct tfl_variable {
    struct tfl_variable* next;
    const char* name;
    const tn_tensor* initial;  ///< NULL for a resource that has none yet.
    const tn_tensor* state;    ///< What the previous run left; NULL until the variable is used.
    const tn_tensor* current;
    bool is_kept;  ///< A stage has left it to the next run.
} tfl_variable;

typedef struct tfl_blocks tfl_blocks;

/// What a tensor holds. All are NULL before it is written.
typedef struct tfl_value {
    const tn_tensor* tensor;
    tfl_variable* variable;
    tfl_blocks* blocks;  ///< The quantized constant that `tensor` is, or the real values of.
} tfl_value;

/// The values of one subgraph's tensors.
typedef struct tfl_frame {
    uint32_t index;
    tfl_subgraph subgraph;
    tfl_value* values;
    const bool* read;  ///< By tensor: whether anything needs it.
    bool running;
} tfl_frame;

typedef struct tfl_op tfl_op;

typedef struct tfl_emitter {
    tfl_file* file;
    tn_builder* builder;
    tfl_frame** frames;  ///< By subgraph. Kept between calls, so that a loop shares its weights.
    tfl_variable* variables;
    uint32_t variable_count;
    struct tfl_counter* counters;  ///< Of the random ops.
    bool initialising;             ///< Inside CALL_ONCE.
    uint32_t depth;
    uint32_t steps_in_calls;
    const char* op_name;  ///< Of the op being emitted, for errors; NULL outside any.
    /// Emits `subgraph` on `count` arguments, and returns its results. NULL on failure.
    tfl_value* (*call)(tfl_op* op, int64_t subgraph, const tfl_value* arguments, uint32_t count,
                       uint32_t result_count);
} tfl_emitter;

enum { TFL_MAX_PARTS = 3 };

/// An operator that is being emitted.
struct tfl_op {
    tfl_emitter* emitter;
    tn_builder* builder;
    tfl_frame* frame;
    tfl_operator source;
    int32_t kind;                           ///< From its row in the table of builtins.
    const tn_tensor* parts[TFL_MAX_PARTS];  ///< What passes between its `tfl_halves`.
};

/// Records an error that names the current op. Returns a placeholder.
TN_PRINTF(3)
const tn_tensor* tfl_fail(tfl_emitter* emitter, tn_status status, const char* format, ...);
#define tfl_reject(op, ...) tfl_fail((op)->emitter, TN_INVALID, __VA_ARGS__)
#define tfl_refuse(op, ...) tfl_fail((op)->emitter, TN_UNSUPPORTED, __VA_ARGS__)

static inline bool tfl_failed(const tfl_op* op) {
    return op->builder->status != TN_OK;
}

/// Whether all is well so far, with the file too.
bool tfl_is_sound(tfl_emitter* emitter);

/// Zeroed memory that lives as long as the graph; NULL on failure.
void* tfl_allocate(tfl_emitter* emitter, int64_t count, size_t size);

#endif
