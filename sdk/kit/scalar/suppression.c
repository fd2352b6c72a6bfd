#include "suppression.h"

static const float* number_at(const tn_node* node, const tn_execution* execution, uint32_t input) {
    return tn_node_input(node, input) ? execution->inputs[input]->data : NULL;
}

tn_status tn_suppression_begin(const tn_node* node, const tn_execution* execution,
                               tn_suppression* out_task, tn_message* why) {
    const int64_t* dims = node->inputs[1]->dims;
    const float threshold = *number_at(node, execution, 2);
    const float* sigma = number_at(node, execution, 4);
    const float just_below = threshold > 0 ? nextafterf(threshold, 0) : -1;
    *out_task = (tn_suppression){
        .desc = node->suppression,
        .execution = execution,
        .lists = dims[2] && node->suppression->max_per_class ? dims[0] * dims[1] : 0,
        .classes = dims[1],
        .box_count = dims[2],
        .rows = node->outputs[0]->dims[0],
        .most_overlap = node->suppression->inclusive ? just_below : threshold,
        .score_limit = number_at(node, execution, 3),
        .sigma = sigma ? *sigma : 0,
    };
    if (!(threshold >= 0 && threshold <= 1)) {
        return tn_fail(why, TN_INVALID, "the IoU threshold is %g; it must be from 0 to 1",
                       threshold);
    }
    if (out_task->sigma >= 0) return TN_OK;
    return tn_fail(why, TN_INVALID, "sigma is %g; it must be 0 or more", out_task->sigma);
}

void tn_suppression_report(const tn_suppression* task, int64_t row, int64_t list, int64_t box,
                           float score) {
    int64_t* selected = (int64_t*)task->execution->outputs[0]->data + 3 * row;
    selected[0] = list / task->classes;
    selected[1] = list % task->classes;
    selected[2] = box;
    ((float*)task->execution->outputs[1]->data)[row] = score;
}

/// A box's score, after the first `compared` of the selected boxes have lowered it.
typedef struct standing {
    float score;
    int32_t compared;
} standing;

size_t tn_kit_suppression_scratch(const tn_node* node) {
    return ((size_t)node->inputs[1]->dims[2] + 1) * (sizeof(tn_candidate) + sizeof(standing));
}

static bool is_high_enough(const tn_suppression* task, float score) {
    return !task->score_limit || score > *task->score_limit;
}

/// Compares a box with those of the `count` selected ones that it has not met, the latest first, as
/// TFLite does. Returns whether it is still a candidate.
static bool catch_up(const tn_suppression* task, int64_t list, int64_t box, int64_t first_row,
                     int32_t count, standing* state) {
    const int64_t* selected = (const int64_t*)task->execution->outputs[0]->data + 3 * first_row;
    const tn_box own = tn_suppression_box(task, list, box);
    for (int64_t k = count; k-- > state->compared;) {
        const float iou = tn_box_overlap(own, tn_suppression_box(task, list, selected[3 * k + 2]));
        if (iou > task->most_overlap) return false;
        if (task->sigma > 0) state->score *= expf(-0.5F / task->sigma * iou * iou);
        if (!is_high_enough(task, state->score)) return false;
    }
    state->compared = count;
    return true;
}

int64_t tn_suppression_select(const tn_suppression* task, int64_t list, int64_t first_row,
                              void* scratch) {
    const float* scores = tn_suppression_scores(task, list);
    tn_ranking waiting = {scratch, 0};
    standing* states = (standing*)(waiting.candidates + task->box_count);
    for (int64_t box = 0; box < task->box_count; box++) {
        states[box] = (standing){scores[box], 0};
        if (is_high_enough(task, scores[box]))
            tn_ranking_add(&waiting, tn_key_of(scores[box]), box);
    }
    int32_t count = 0;
    while (waiting.count && count < task->desc->max_per_class && !tn_cancelled(task->execution)) {
        const int64_t box = tn_ranking_take(&waiting);
        standing* state = &states[box];
        const int64_t key = tn_key_of(state->score);
        if (!catch_up(task, list, box, first_row, count, state)) continue;
        if (tn_key_of(state->score) == key) {
            tn_suppression_report(task, first_row + count++, list, box, state->score);
        } else {
            tn_ranking_add(&waiting, tn_key_of(state->score), box);
        }
    }
    return count;
}

tn_status tn_suppression_end(const tn_suppression* task, int64_t count, tn_message* why) {
    const tn_execution* execution = task->execution;
    if (tn_cancelled(execution)) return tn_fail(why, TN_CANCELLED, "the run was cancelled");
    *(int64_t*)execution->outputs[2]->data = count;
    const size_t rest = (size_t)(task->rows - count);
    if (!rest) return TN_OK;
    memset((int64_t*)execution->outputs[0]->data + 3 * count, 0, 3 * rest * sizeof(int64_t));
    memset((float*)execution->outputs[1]->data + count, 0, rest * sizeof(float));
    return TN_OK;
}

tn_status tn_kit_suppression(const tn_node* node, const tn_execution* execution, tn_message* why) {
    tn_suppression task;
    TN_TRY(tn_suppression_begin(node, execution, &task, why));
    int64_t count = 0;
    for (int64_t list = 0; list < task.lists; list++) {
        count += tn_suppression_select(&task, list, count, execution->scratch->data);
    }
    return tn_suppression_end(&task, count, why);
}
