/// How far a result may lie from the reference backend's. This is the only place that says so.
#ifndef TENON_CONFORMANCE_TOLERANCE_H
#define TENON_CONFORMANCE_TOLERANCE_H

#include <tenon/plan.h>

/// An element whose reference value is y may be off by `relative * max(|y|, scale) + absolute`.
typedef struct tolerance {
    double relative;
    double scale;
    double absolute;
    double overflow;   ///< From this magnitude on, infinity is as good as y.
    bool ignores_nan;  ///< Any value is as good as a y that is NaN.
} tolerance;

/// For `output` of the graph whose nodes `plan` lists. `allow` holds TN_ALLOW_ bits, and
/// `backend_flags` TN_BACKEND_ bits.
tolerance tolerance_of(const tn_plan* plan, const tn_tensor* output, uint32_t allow,
                       uint32_t backend_flags);

/// Adds to `limit`, which is for `output`, what it costs that a backend runs `node` with these
/// TN_PRECISION_ bits. `operand_peak` is the largest magnitude among the operands; or 0 for the
/// suite's data, which the format holds exactly.
void tolerance_widen(tolerance* limit, const tn_node* node, uint32_t precision,
                     const tn_tensor* output, uint32_t allow, double operand_peak);

/// Those tolerances are for data of about unit size. For a model's own data, their `scale` is
/// multiplied by the largest of these over the nodes. `operands` has the largest magnitudes in the
/// node's first two inputs, or in a block product's x and scales, and `result` that in its output.
double tolerance_magnitude(const tn_node* node, const double operands[static 2], double result);

#endif
