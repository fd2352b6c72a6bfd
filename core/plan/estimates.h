/// How long a node takes where its backend does not say.
#ifndef TENON_CORE_ESTIMATES_H
#define TENON_CORE_ESTIMATES_H

#include <tenon/node.h>

/// Two for each multiply-add of a convolution or product; one for each element of anything else.
double tn_node_operations(const tn_node* node);

/// The nanoseconds that a vectorised CPU backend is taken to need. It is never 0.
double tn_host_estimate(const tn_node* node);

#endif
