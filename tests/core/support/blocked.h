/// The backend "blocked": f32 negation, clamps, arithmetic on one shape, reshapes and
/// concatenations in host memory. Between its workloads, channels are in blocks of 4 or 8, as in
/// oneDNN's nChw8c, and the padding holds NaN. It offers every view and overwrite that it can, and
/// takes new sizes.
///
/// The option `fault` plants one: 1 gives too few bytes, 2 copies without reordering in `to_dense`,
/// 3 reads every tensor as if it were dense, and 4 gives no bytes.
#ifndef TENON_TESTS_BLOCKED_H
#define TENON_TESTS_BLOCKED_H

#include <tenon/plugin.h>

extern const tn_plugin blocked_plugin;

#endif
