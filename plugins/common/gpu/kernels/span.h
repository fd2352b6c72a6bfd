/// Kernels that see a tensor as [outer, size, inner], and work along the middle axis in chunks.
#ifndef TENON_GPU_KERNELS_SPAN_H
#define TENON_GPU_KERNELS_SPAN_H

#include "operations.h"

#define SPAN_TYPE GPU_CONSTANT(0)  ///< Of IN0.
#define SPAN_RESULT_TYPE GPU_CONSTANT(1)
#define SPAN_OPERATION GPU_CONSTANT(2)
/// Not 0: `inner` is 1, and a vector runs along the middle axis. Otherwise it runs along `inner`.
#define SPAN_IN_ROWS GPU_CONSTANT(3)
/// Not 0: the axis that vectors run along is a multiple of their lanes.
#define SPAN_ALIGNED GPU_CONSTANT(4)
#define SPAN_TERM GPU_CONSTANT(5)
/// Not 0: earlier launches have left what this one starts from in IN1 or, for a norm, in OUT1.
#define SPAN_CONTINUES GPU_CONSTANT(6)
#define NORM_KIND GPU_CONSTANT(7)
/// Of IN1 and IN2; 0 if there is none.
#define NORM_GAMMA_TYPE GPU_CONSTANT(8)
#define NORM_BETA_TYPE GPU_CONSTANT(9)
/// Not 0: x is taken less a value that is typical of its whole axis, so that flat data become 0 and
/// others lose their offset. `sign` is then `PIVOT_SCALE`, so that no difference overflows.
#define SPAN_PIVOTS GPU_CONSTANT(10)
#define PIVOT_SCALE 0.25f
#define SPAN_WEIGHS GPU_CONSTANT(11)  ///< Not 0: `last_weight` applies.
/// The vectors of a row that each work-item of "normalize_held" has. `factor` is 1 / `size` there.
#define HELD_VECTORS GPU_CONSTANT(12)

/// What a float reduction gives, where d is `x * sign` less a centre.
#define TERM_PLAIN 0  ///< The operation over d, without a centre.
#define TERM_EXP 1    ///< The sum of exp(beta * d).
#define TERM_MEAN 2   ///< The mean of d, without a centre.
#define TERM_RMS 3    ///< The root mean square of d.

#define NORM_SOFTMAX 0
#define NORM_LOG_SOFTMAX 1
#define NORM_STANDARD 2  ///< Layer and instance norm.
#define NORM_RMS 3
#define NORM_L2 4

/// The most work-items that share a row.
#define SPAN_MOST_TEAM 256
/// A group of "reduce_columns" has this many vectors of columns, and this many members for each.
#define COLUMN_VECTORS 8
#define COLUMN_TEAM 16

struct span_parameters {
    int size;
    int inner;
    int chunk;
    int count;  ///< The elements of IN0.
    float sign;
    float beta;
    float factor;       ///< Of a reduction's result.
    float last_weight;  ///< In a mean, of the axis's last element, which may be a short chunk's.
    float least_rms;    ///< What a norm's epsilon amounts to.
    int totals;         ///< Where the sums or roots start in OUT1, behind the centres.
    int identity[2];    ///< Of an integer reduction: the low and the high half.
    int exclusive;      ///< These two are a cumulative sum's.
    int reverse;
};

#endif
