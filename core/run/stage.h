/// A stage: one graph of a compiled model, with the programs that are kept for it. A model without
/// a routine has one. The compiled model's lock guards it.
#ifndef TENON_CORE_STAGE_H
#define TENON_CORE_STAGE_H

#include "compile/program.h"
#include "run/model.h"

/// What the graph that wrote a variable knew about it.
typedef struct tn_traits {
    uint8_t varying_axes;
    bool is_constant;
} tn_traits;

typedef struct tn_stage {
    tn_source own_source;  ///< Stands for the statement, and so must come first.
    tn_source* source;
    const tn_statement* statement;  ///< NULL for a whole model.
    uint32_t number;                ///< As `tn_plan_node.stage`.
    const int32_t* carried_inputs;
    tn_program* programs;  ///< The most recently used first.
    // A statement's inputs as they have been so far, with -1 for a size that varies.
    bool has_inputs;
    tn_tensor* declared;
    bool* constant_inputs;
} tn_stage;

/// Makes the model's stages in `region`. NULL without memory.
tn_stage* tn_create_stages(tn_model* model, const int32_t* carried_inputs, tn_region* region);

static inline uint32_t tn_stage_count(const tn_model* model) {
    return model->code.routine ? model->code.graphs.count : 1;
}

/// Notes a statement's new inputs, for a graph that may be built for them. Sizes and short
/// constants stay numbers until they are known, or have been seen, to change.
void tn_stage_note_inputs(tn_stage* stage, const tn_tensor* inputs, const tn_traits* traits);

#endif
