/// Walks a model's subgraphs and tracks what each tensor holds, while ops add their nodes.
///
/// Errors are the builder's, and as sticky: after one, a tensor is a placeholder scalar.
#ifndef TFLITE_EMITTER_H
#define TFLITE_EMITTER_H

#include <tenon/build_ops.h>

#include "file.h"

typedef struct tfl_ints {
    uint32_t count;
    const int64_t* at;
} tfl_ints;

/// Where a run starts: a subgraph, and the tensors in it that are the model's ends.
typedef struct tfl_entry {
    uint32_t subgraph;
    tfl_ints inputs;
    tfl_ints outputs;
} tfl_entry;

/// A variable tensor or a resource variable.
typedef struct tfl_variable {
    struct tfl_variable* next;
    const char* name;
    const tn_tensor* initial;  ///< NULL for a resource that no CALL_ONCE has set.
    const tn_tensor* state;    ///< What the previous run left; NULL until the variable is used.
    const tn_tensor* current;
} tfl_variable;

/// What a tensor holds. Both are NULL before it is written.
typedef struct tfl_value {
    const tn_tensor* tensor;
    tfl_variable* variable;
} tfl_value;

/// The values of one subgraph's tensors.
typedef struct tfl_frame {
    uint32_t index;
    tfl_subgraph subgraph;
    tfl_value* values;
    bool running;
} tfl_frame;

typedef struct tfl_emitter {
    tfl_file* file;
    tn_builder* builder;
    tfl_frame** frames;  ///< By subgraph. Kept between calls, so that a loop shares its weights.
    tfl_variable* variables;
    uint32_t variable_count;
    bool initialising;  ///< Inside CALL_ONCE.
    uint32_t depth;
    uint32_t steps_in_calls;
    const char* op_name;  ///< Of the op being emitted, for errors; NULL outside any.
} tfl_emitter;

/// An operator that is being emitted.
typedef struct tfl_op {
    tfl_emitter* emitter;
    tn_builder* builder;
    tfl_frame* frame;
    tfl_operator source;
    int32_t kind;  ///< From its row in the table of builtins.
} tfl_op;

void tfl_emit_model(tfl_file* file, const tfl_entry* entry, tn_builder* builder);

/// Emits `subgraph` on `count` arguments, and returns its results. NULL on failure.
tfl_value* tfl_call(tfl_op* op, int64_t subgraph, const tfl_value* arguments, uint32_t count,
                    uint32_t result_count);

/// Records an error that names the current op. Returns a placeholder.
TN_PRINTF(3)
const tn_tensor* tfl_fail(tfl_emitter* emitter, tn_status status, const char* format, ...);
#define tfl_reject(op, ...) tfl_fail((op)->emitter, TN_INVALID, __VA_ARGS__)
#define tfl_refuse(op, ...) tfl_fail((op)->emitter, TN_UNSUPPORTED, __VA_ARGS__)

static inline bool tfl_failed(const tfl_op* op) {
    return op->builder->status != TN_OK;
}

/// Zeroed memory that lives as long as the graph; NULL on failure.
void* tfl_allocate(tfl_emitter* emitter, int64_t count, size_t size);

/// The declared type of tensor `index`, with all of its quantization.
tn_tensor tfl_declared_type(tfl_emitter* emitter, const tfl_frame* frame, int64_t index);
/// What tensor `index` holds. A constant or a variable tensor is made on its first use.
tfl_value tfl_load(tfl_emitter* emitter, tfl_frame* frame, int64_t index);
/// Writes tensor `index`, whose declared quantization replaces the value's, as in TFLite.
void tfl_store(tfl_emitter* emitter, tfl_frame* frame, int64_t index, tfl_value value);
/// The elements of a value: for a variable, its latest.
const tn_tensor* tfl_read(tfl_emitter* emitter, tfl_value value);

/// The variable with this name, which is added if it is new. NULL on failure.
tfl_variable* tfl_find_variable(tfl_emitter* emitter, const char* scope, const char* name);
void tfl_assign(tfl_emitter* emitter, tfl_variable* variable, const tn_tensor* tensor);

/// `x`'s bytes with the type and quantization of `type`; `x` itself if it has them.
const tn_tensor* tfl_relabel(tn_builder* builder, const tn_tensor* x, const tn_tensor* type);
/// A tensor of the shape, type and quantization of `type`, whose elements all hold `raw`.
const tn_tensor* tfl_filled(tn_builder* builder, const tn_tensor* type, double raw);

#endif
