/// The parts of TN_OP_NON_MAX_SUPPRESSION. A list is the scores of one batch and class.
#ifndef TENON_SCALAR_SUPPRESSION_H
#define TENON_SCALAR_SUPPRESSION_H

#include <tenon/kit/kernels.h>
#include <tenon/kit/ranking.h>

#include "boxes.h"

/// The operands of one execution.
typedef struct tn_suppression {
    const tn_suppression_desc* desc;
    const tn_execution* execution;
    int64_t lists;  ///< 0 if nothing can be selected.
    int64_t classes;
    int64_t box_count;
    int64_t rows;              ///< Of the outputs.
    float most_overlap;        ///< An IoU above this suppresses.
    const float* score_limit;  ///< NULL without a score threshold.
    float sigma;
} tn_suppression;

/// Fails for a threshold or a sigma that is out of range.
tn_status tn_suppression_begin(const tn_node* node, const tn_execution* execution,
                               tn_suppression* out_task, tn_message* why);

static inline const float* tn_suppression_scores(const tn_suppression* task, int64_t list) {
    return (const float*)task->execution->inputs[1]->data + list * task->box_count;
}

static inline tn_box tn_suppression_box(const tn_suppression* task, int64_t list, int64_t box) {
    const float* boxes = task->execution->inputs[0]->data;
    return tn_box_of(boxes + 4 * (list / task->classes * task->box_count + box),
                     task->desc->centred);
}

/// Writes `row` of the outputs.
void tn_suppression_report(const tn_suppression* task, int64_t row, int64_t list, int64_t box,
                           float score);

/// Selects from one list, with any sigma, into the rows from `first_row` on. Returns their number,
/// which falls short if the run is cancelled. Its scratch is `tn_kit_suppression_scratch`, which is
/// a multiple of 8, and not 0.
int64_t tn_suppression_select(const tn_suppression* task, int64_t list, int64_t first_row,
                              void* scratch);

/// Writes the count and the padding, and tells of a cancellation.
tn_status tn_suppression_end(const tn_suppression* task, int64_t count, tn_message* why);

#endif
