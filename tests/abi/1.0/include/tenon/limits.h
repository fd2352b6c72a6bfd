/// The most that a model may ask for, far above what real ones do. Input past a limit fails with
/// `TN_UNSUPPORTED`. A later version may raise them. See also `TN_MAX_RANK`.
#ifndef TENON_LIMITS_H
#define TENON_LIMITS_H

#include <tenon/status.h>

/// A model's file, or one of the files that it refers to.
#define TN_MAX_FILE_BYTES (INT64_C(256) << 30)

/// One tensor, where an axis of size 0 counts as 1.
#define TN_MAX_TENSOR_BYTES (INT64_C(64) << 30)

/// The nodes of a model, and those that its source adds to one graph.
#define TN_MAX_NODES (1 << 18)

/// The tensors of one graph, with those of rewrites and lowerings. Together with the limit on one
/// tensor, this keeps every sum of sizes far below 2^63.
#define TN_MAX_TENSORS (1 << 21)

/// Declines a file of more than `TN_MAX_FILE_BYTES`. The message starts with `name`.
static inline tn_status tn_check_file_size(const char* name, uint64_t bytes, tn_message* why) {
    if (bytes <= TN_MAX_FILE_BYTES) return TN_OK;
    return tn_decline(why, "%s has %llu bytes; the limit is %d GiB", name,
                      (unsigned long long)bytes, (int)(TN_MAX_FILE_BYTES >> 30));
}

#endif
