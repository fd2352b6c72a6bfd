/// What the recognisers share. Each starts at a result, and takes the nodes behind it one by one.
#ifndef TENON_CORE_MATCH_H
#define TENON_CORE_MATCH_H

#include "graph/patterns/extent.h"
#include "graph/patterns/pattern.h"

/// What was true of a value when the search began. Lowering a vertex spoils the graph's own record.
typedef struct tn_origin {
    tn_vertex* producer;  ///< NULL if there is none at run time, or a pattern has taken it.
    uint32_t use_count;
    const tn_list* replacement;  ///< Of the pattern whose result it is.
} tn_origin;

typedef struct tn_match {
    tn_dag* dag;
    tn_origin* origins;  ///< By value.
    tn_pattern pattern;  ///< Setting `member_count` back drops the later members.
} tn_match;

/// Builds what stands for the float tensor `y`, once it has taken a closed set of nodes; or NULL.
typedef const tn_tensor* tn_recogniser(tn_match* match, const tn_tensor* y);

tn_recogniser tn_recognise_activation;
tn_recogniser tn_recognise_attention;
tn_recogniser tn_recognise_interleaved_rotary;
tn_recogniser tn_recognise_norm;
tn_recogniser tn_recognise_rotary;

/// The node that computes `tensor`, or NULL. In this and the rest, a NULL tensor has no node.
const tn_node* tn_match_producer(const tn_match* match, const tn_tensor* tensor);
bool tn_match_is_read_once(const tn_match* match, const tn_tensor* tensor);

/// Makes the producer of `tensor` a member, and returns it; or NULL.
const tn_node* tn_match_take_any(tn_match* match, const tn_tensor* tensor);
/// The same, if it has this op and no clamp. `kind` is that of a unary, binary, compare, reduce or
/// activation node, and 0 for other ops.
const tn_node* tn_match_take(tn_match* match, const tn_tensor* tensor, tn_op op, int32_t kind);
/// Takes a reshape that keeps the type, and returns its input; or NULL.
const tn_tensor* tn_match_take_reshape(tn_match* match, const tn_tensor* tensor);
/// Takes a product with a constant scalar or a quotient by one, and returns the other operand.
const tn_tensor* tn_match_take_scaling(tn_match* match, const tn_tensor* tensor,
                                       double* out_factor);

/// Whether a member writes `tensor`.
bool tn_match_writes(const tn_match* match, const tn_tensor* tensor);
/// Whether only members read what the members after the first write.
bool tn_match_is_closed(const tn_match* match);

/// Names the nodes that are built next after the composite, so that a pin tells them apart. Without
/// a role, the next is the composite itself.
void tn_match_name_nodes(const tn_match* match, const char* role);

/// Whether the model gave this constant in 16 bits.
bool tn_match_was_half(const tn_tensor* constant);
/// The value of a float constant with one element; NaN for any other tensor.
double tn_match_scalar(const tn_match* match, const tn_tensor* tensor);

#endif
