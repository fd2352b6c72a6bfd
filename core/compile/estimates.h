/// How long a node takes where its backend does not say.
#ifndef TENON_CORE_ESTIMATES_H
#define TENON_CORE_ESTIMATES_H

#include <tenon/numerics/work.h>

/// The nanoseconds that a vectorised CPU backend is taken to need. It is never 0.
double tn_host_estimate(const tn_node* node, uint32_t threads);

/// The same for the reference backend.
double tn_reference_estimate(const tn_node* node, uint32_t threads);

#endif
