/// What a backend's declared precision does to its cases, and the words for it.
#ifndef TENON_CONFORMANCE_PRECISION_H
#define TENON_CONFORMANCE_PRECISION_H

#include <tenon/runtime.h>

#include "case.h"
#include "tolerance.h"

struct rig;

/// Builds `test` for the rig's plugin. If that declares a format for one of the ops, the data is
/// such that the format holds it exactly; and if it drops NaN, there is none.
draft* precision_draft(const struct rig* owner, const test_case* test);

/// Widens `limit` by what the backends of `runtime` declare for the nodes that they run in
/// `context`, and says whether they declare anything. The rest is as for `tolerance_widen`.
bool precision_widen(tolerance* limit, tn_runtime* runtime, tn_context* context,
                     const tn_tensor* output, uint32_t allow, double operand_peak);

typedef struct precision_text {
    char text[96];
} precision_text;

/// Such as "bf16 with f32 accumulators; does not propagate NaN".
const char* precision_describe(uint32_t precision, precision_text* out);

/// "tf32", "bf16" or "f16", whichever is the coarsest in `precision`; or NULL.
const char* precision_format_name(uint32_t precision);

#endif
