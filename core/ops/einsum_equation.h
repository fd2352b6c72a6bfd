/// Einsum equations, parsed against their operands.
#ifndef TENON_CORE_OPS_EINSUM_EQUATION_H
#define TENON_CORE_OPS_EINSUM_EQUATION_H

#include <tenon/node.h>

enum {
    TN_EINSUM_MAX_OPERANDS = 16,
    /// The axes of an ellipsis, aligned to the right, then the letters in ASCII order.
    TN_EINSUM_LABELS = TN_MAX_RANK + 52,
};

/// The label of each axis of one tensor.
typedef struct tn_einsum_term {
    uint32_t rank;
    uint8_t labels[TN_MAX_RANK];
} tn_einsum_term;

typedef struct tn_einsum_equation {
    tn_einsum_term operands[TN_EINSUM_MAX_OPERANDS];
    tn_einsum_term result;
    int64_t sizes[TN_EINSUM_LABELS];  ///< After broadcasting.
} tn_einsum_equation;

tn_status tn_einsum_parse(const tn_node* node, tn_einsum_equation* out, tn_message* why);

#endif
