/// The sizes of a node's outputs as expressions. They are only predictions: the op's shape rule
/// runs for each new set of inputs, and the graph holds only where the two agree.
#ifndef TENON_CORE_SIZES_PREDICTION_H
#define TENON_CORE_SIZES_PREDICTION_H

#include "graph/dag.h"

/// A size that only the shape rule can give.
enum { TN_UNPREDICTED = -1 };

/// Fills `out_dims` for output `index` of `node`, which has passed its rule. Its outputs are still
/// as they were stated, and `y` is that output with numbers.
void tn_predict_dims(tn_dag* dag, const tn_node* node, uint32_t index, const tn_tensor* y,
                     tn_size* out_dims);

#endif
