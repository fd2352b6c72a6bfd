/// Reading a model's graphs into a schedule.
#ifndef TENON_ONNX_ROUTINE_WALK_H
#define TENON_ONNX_ROUTINE_WALK_H

#include "steps.h"

/// A graph attribute, with the names that it may read from around it.
typedef struct onnx_subgraph {
    const Onnx__GraphProto* graph;
    const onnx_frame* around;
} onnx_subgraph;

/// The current node's attribute `name`, or NULL. `out_holder` gets the frame of the node on which
/// it is written, which may be a function's caller.
const Onnx__AttributeProto* onnx_find_attribute(const onnx_schedule* s, const char* name,
                                                const onnx_frame** out_holder);
/// Its graph attribute `name`, which must have these numbers of inputs and outputs.
onnx_subgraph onnx_subgraph_of(onnx_schedule* s, const char* name, size_t inputs, size_t outputs);
/// Adds the graph's nodes to the current region, and returns its outputs.
reader_wire** onnx_walk_graph(onnx_schedule* s, onnx_subgraph subgraph, reader_wire* const* inputs);

/// A way to read the current node, whose operands are given. It fills in `outputs`.
typedef void onnx_walker(onnx_schedule* s, reader_wire** inputs, reader_wire** outputs);

// regions.c
onnx_walker onnx_walk_if, onnx_walk_loop, onnx_walk_scan;

/// A loop while it is read. Between `onnx_enter_loop` and `onnx_leave_loop`, steps go to its body.
typedef struct onnx_loop {
    reader_region* outside;
    reader_region* body;
    reader_wire* limit;  ///< May be NULL.
    reader_wire* turn;   ///< Counts from 0.
    uint32_t goes_on;    ///< The variable that it tests.
    reader_list results;
} onnx_loop;

/// `limit` and `condition` may be NULL. Call the next two before entering.
onnx_loop onnx_start_loop(onnx_schedule* s, reader_wire* limit, reader_wire* condition);
/// What a variable that starts as `first` holds after the loop.
reader_wire* onnx_loop_result(onnx_schedule* s, onnx_loop* loop, reader_wire* first);
void onnx_enter_loop(onnx_schedule* s, const onnx_loop* loop);
/// Ends the body. Of the results, the first `carried` become `next`, and the others get theirs
/// appended. `condition` may be NULL.
void onnx_leave_loop(onnx_schedule* s, const onnx_loop* loop, reader_wire* condition,
                     size_t carried, reader_wire* const* next);

// sequences.c
/// Reads the current node if it takes a sequence or an optional that is not at hand. False if it is
/// an ordinary step.
bool onnx_walk_packed(onnx_schedule* s, const onnx_op* op, reader_wire** inputs,
                      reader_wire** outputs);
/// Gives a sequence or an optional its `elements` and `table`.
void onnx_pack(onnx_schedule* s, reader_wire* sequence);
/// The kind of the first output of `op`.
reader_kind onnx_kind_of(const onnx_op* op, const reader_wire* first_input);

#endif
