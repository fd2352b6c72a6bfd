/// Judging an output against the reference backend's.
#ifndef TENON_CONFORMANCE_COMPARE_H
#define TENON_CONFORMANCE_COMPARE_H

#include "result.h"
#include "tolerance.h"

/// Fills `output` with values that are far from those of `expected`, element by element.
void poison_output(const tn_tensor* expected, void* output);

/// Whether `actual`, which was poisoned, is within `limit` of `expected`. If not, fails `result`
/// with the worst element.
bool compare_output(uint32_t index, const tn_tensor* expected, const void* actual, tolerance limit,
                    case_result* result);

#endif
