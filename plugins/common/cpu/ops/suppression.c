// Non-maximum suppression. Each list is a task. The selected boxes are kept in strips, and a box is
// compared with those of the strips that it reaches, several at once.
#include "scalar/suppression.h"
#include "workload.h"

/// Loops of these lengths become vector code, and end the search for an overlap early enough.
enum { LANES = 8, SCORE_BLOCK = 16 };

/// A list has a strip for each `STRIP_BOXES` candidates. Exporters shift each class's boxes aside
/// to put all classes in one list, so that most strips are out of a box's reach.
enum { STRIP_BOXES = 128, MAX_STRIPS = 128 };

typedef struct box_block {
    const struct box_block* older;
    float ymin[LANES];
    float xmin[LANES];
    float ymax[LANES];
    float xmax[LANES];
} box_block;

typedef struct strip {
    box_block* newest;
    int64_t count;
    float xmin;  ///< These two bound its boxes.
    float xmax;
} strip;

typedef struct selection {
    strip strips[MAX_STRIPS];
    size_t strip_count;
    float left;  ///< Of the first strip.
    float strips_per_unit;
    box_block* unused;
} selection;

typedef struct suppression_workload {
    cpu_workload base;
    const tn_node* node;
    size_t thread_bytes;  ///< Each thread's scratch. The lists' counts follow that of the last.
} suppression_workload;

typedef struct suppression_job {
    tn_suppression task;
    char* scratch;
    size_t thread_bytes;
    int64_t* counts;
} suppression_job;

/// Most of a detector's scores are below the threshold, so whole blocks of them are passed over.
static void rank_scores(const tn_suppression* task, const float* scores, tn_ranking* waiting) {
    const bool takes_all = !task->score_limit;
    const float limit = takes_all ? 0 : *task->score_limit;
    for (int64_t first = 0; first < task->box_count; first += SCORE_BLOCK) {
        const int64_t length = (int64_t)cpu_min(SCORE_BLOCK, (size_t)(task->box_count - first));
        if (!takes_all && length == SCORE_BLOCK) {
            int32_t passing = 0;
            for (int i = 0; i < SCORE_BLOCK; i++) passing += scores[first + i] > limit;
            if (!passing) continue;
        }
        for (int64_t box = first; box < first + length; box++) {
            if (takes_all || scores[box] > limit)
                tn_ranking_add(waiting, tn_key_of(scores[box]), box);
        }
    }
}

static size_t strips_for(size_t candidates) {
    return cpu_min(1 + candidates / STRIP_BOXES, MAX_STRIPS);
}

static void lay_out_strips(selection* self, const tn_suppression* task, int64_t list,
                           const tn_ranking* waiting) {
    self->strip_count = strips_for((size_t)waiting->count);
    for (size_t i = 0; i < self->strip_count; i++) {
        self->strips[i] = (strip){.xmin = INFINITY, .xmax = -INFINITY};
    }
    float left = INFINITY;
    float right = -INFINITY;
    for (int64_t i = 0; self->strip_count > 1 && i < (int64_t)waiting->count; i++) {
        const float x = tn_suppression_box(task, list, waiting->candidates[i].index).xmin;
        if (x < left) left = x;
        if (x > right) right = x;
    }
    self->left = left;
    self->strips_per_unit = (float)self->strip_count / (right - left);
}

static bool overlaps_strip(const strip* boxes, tn_box box, float most) {
    for (const box_block* block = boxes->newest; block; block = block->older) {
        int32_t overlapping = 0;
        for (int i = 0; i < LANES; i++) {
            const tn_box other = {block->ymin[i], block->xmin[i], block->ymax[i], block->xmax[i]};
            overlapping += tn_box_overlap(box, other) > most;
        }
        if (overlapping) return true;
    }
    return false;
}

static bool overlaps_any(const selection* self, tn_box box, float most) {
    for (const strip* each = self->strips; each < self->strips + self->strip_count; each++) {
        const bool is_apart = each->xmax <= box.xmin || each->xmin >= box.xmax;
        if ((!is_apart || most < 0) && overlaps_strip(each, box, most)) return true;
    }
    return false;
}

/// The box also fills the rest of its block, where a copy changes no answer.
static void keep(selection* self, tn_box box) {
    const float place = (box.xmin - self->left) * self->strips_per_unit;
    strip* into = &self->strips[place > 0 ? (size_t)fminf(place, (float)self->strip_count - 1) : 0];
    if (into->count % LANES == 0) {
        self->unused->older = into->newest;
        into->newest = self->unused++;
    }
    for (int64_t i = into->count++ % LANES; i < LANES; i++) {
        into->newest->ymin[i] = box.ymin;
        into->newest->xmin[i] = box.xmin;
        into->newest->ymax[i] = box.ymax;
        into->newest->xmax[i] = box.xmax;
    }
    // A box with a NaN overlaps nothing, so the bounds may leave it out.
    into->xmin = fminf(into->xmin, box.xmin);
    into->xmax = fmaxf(into->xmax, box.xmax);
}

/// As `tn_suppression_select`, where no sigma changes the scores.
static int64_t select_hard(const tn_suppression* task, int64_t list, int64_t first_row,
                           void* scratch) {
    const float* scores = tn_suppression_scores(task, list);
    tn_ranking waiting = {scratch, 0};
    selection selected;
    selected.unused = (box_block*)(waiting.candidates + task->box_count);
    rank_scores(task, scores, &waiting);
    lay_out_strips(&selected, task, list, &waiting);
    int64_t count = 0;
    while (waiting.count && count < task->desc->max_per_class && !tn_cancelled(task->execution)) {
        const int64_t index = tn_ranking_take(&waiting);
        const tn_box box = tn_suppression_box(task, list, index);
        if (overlaps_any(&selected, box, task->most_overlap)) continue;
        keep(&selected, box);
        tn_suppression_report(task, first_row + count++, list, index, scores[index]);
    }
    return count;
}

/// Each list starts at the row that it would have if all before it were full.
static void select_lists(const void* user, size_t begin, size_t end, uint32_t thread) {
    const suppression_job* job = user;
    const tn_suppression* task = &job->task;
    void* scratch = job->scratch + thread * job->thread_bytes;
    for (int64_t list = (int64_t)begin; list < (int64_t)end; list++) {
        const int64_t row = list * task->desc->max_per_class;
        job->counts[list] = task->sigma > 0 ? tn_suppression_select(task, list, row, scratch)
                                            : select_hard(task, list, row, scratch);
    }
}

static tn_status execute(const tn_workload* workload, const tn_execution* execution,
                         tn_message* why) {
    const suppression_workload* self = (const suppression_workload*)workload;
    suppression_job job = {.scratch = execution->scratch->data, .thread_bytes = self->thread_bytes};
    job.counts = (int64_t*)(job.scratch + self->base.base.host->thread_count * job.thread_bytes);
    const tn_suppression* task = &job.task;
    TN_TRY(tn_suppression_begin(self->node, execution, &job.task, why));
    cpu_parallel(execution, (size_t)task->lists, 4 * (size_t)task->box_count, select_lists, &job);

    int64_t* rows = execution->outputs[0]->data;
    float* scores = execution->outputs[1]->data;
    int64_t count = 0;
    for (int64_t list = 0; list < task->lists && !tn_cancelled(execution); list++) {
        const int64_t from = list * task->desc->max_per_class;
        const size_t length = (size_t)job.counts[list];
        memmove(rows + 3 * count, rows + 3 * from, 3 * length * sizeof *rows);
        memmove(scores + count, scores + from, length * sizeof *scores);
        count += job.counts[list];
    }
    return tn_suppression_end(task, count, why);
}

static tn_status plan(tn_workload* workload, tn_message* why) {
    (void)why;
    suppression_workload* self = (suppression_workload*)workload;
    const tn_tensor* scores = self->node->inputs[1];
    const size_t boxes = (size_t)scores->dims[2];
    const size_t most = cpu_min(boxes, (size_t)self->node->suppression->max_per_class);
    const size_t lists = most ? (size_t)tn_dims_product(scores, 0, 2) : 0;
    const size_t hard =
        boxes * sizeof(tn_candidate) + (most / LANES + strips_for(boxes)) * sizeof(box_block);
    self->thread_bytes = cpu_max(hard, tn_kit_suppression_scratch(self->node));
    self->base.requirements.scratch_bytes =
        self->base.base.host->thread_count * self->thread_bytes + lists * sizeof(int64_t);
    return TN_OK;
}

static tn_status create(tn_device* device, const tn_node* node, tn_workload** out_workload,
                        tn_message* why) {
    static const tn_iworkload vtable = CPU_VTABLE(execute, .resize = plan);
    suppression_workload* self =
        cpu_workload_new(device, &vtable, sizeof *self, "heap", out_workload, why);
    if (!self) return TN_NO_MEMORY;
    self->node = node;
    return cpu_workload_finish(out_workload, why);
}

static const tn_kit_op ops[] = {{TN_OP_NON_MAX_SUPPRESSION, .create = create}};
const cpu_op_table cpu_suppression_ops = {ops, TN_COUNT(ops)};
