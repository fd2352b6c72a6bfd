/// The least that a backend needs to run every model. The list is kept apart from the core's
/// lowerings, which it tests: a node that is declined here and has none cannot be placed.
#ifndef TENON_REF_PRIMITIVES_H
#define TENON_REF_PRIMITIVES_H

#include <tenon/node.h>

/// Declines every node that the core can lower to simpler ones.
tn_status ref_require_primitive(const tn_node* node, tn_message* why);

#endif
