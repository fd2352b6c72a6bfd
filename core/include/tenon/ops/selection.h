/// Ops whose data decides how many results there are. Each output has room for the most that there
/// can be, and is padded with zeros. The last output is their count, of rank 0. Indices and counts
/// are i64. Since ABI 1.1.
#ifndef TENON_OPS_SELECTION_H
#define TENON_OPS_SELECTION_H

#include <tenon/tensor.h>

/// TN_OP_NONZERO: x (not quantized) -> positions [x's elements], count: the flat positions of the
/// elements that are not 0, in rising order. NaN is not 0.

/// TN_OP_NON_MAX_SUPPRESSION: boxes [B, N, 4], scores [B, C, N], IoU threshold, (score threshold),
/// (sigma) -> selected [B * C * `max_per_class`, 3], their scores, count. The inputs and the scores
/// are f32, and the last three inputs have one element each. It has no lowering.
///
/// For each batch and class in turn, it takes the box with the highest score, and of equal ones the
/// first. It selects that box, as the row (batch, class, box), unless its intersection over union
/// (IoU) with a selected one exceeds the threshold. A box without an area has an IoU of 0. Scores
/// must exceed the score threshold; without one, NaN is the highest. With a sigma above 0, each
/// selected box also multiplies the other scores by exp(-IoU^2 / (2 sigma)). An IoU threshold
/// outside 0 to 1, or a negative sigma, fails the run with `TN_INVALID`.
typedef struct tn_suppression_desc {
    uint32_t struct_size;
    int32_t max_per_class;
    /// Not 0: a box is its centre and then its size. 0: two opposite corners, in any order.
    int32_t centred;
    int32_t inclusive;  ///< Not 0: an IoU that equals the threshold suppresses too.
} tn_suppression_desc;

/// TN_OP_UNIQUE: x [N, W] (not quantized) -> firsts [N], inverse [N], occurrences [N], count. For
/// each distinct row, `firsts` says where it first occurs, and `occurrences` how often. Row i is
/// the distinct row `inverse[i]`. The two zeros are equal; so are all NaNs, which sort last.
/// It has no lowering.
typedef struct tn_unique_desc {
    uint32_t struct_size;
    /// Not 0: the distinct rows are in rising lexicographic order. 0: as they first occur.
    int32_t sorted;
} tn_unique_desc;

#endif
