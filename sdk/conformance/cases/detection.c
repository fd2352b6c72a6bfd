#include "draft.h"

enum { FAST, SEVERAL_CLASSES, PER_CLASS, NOTHING_FOUND };

static void detection(draft* d) {
    const int64_t count = d->edge == LARGE ? 517 : draw(d, 5, 40);
    const tn_detection_desc* desc = TN_DESC(
        tn_detection_desc, .class_count = draw(d, 2, 5), .max_detections = draw(d, 1, 12),
        .max_classes_per_detection = d->kind == SEVERAL_CLASSES ? 2 : 1,
        .per_class = d->kind == PER_CLASS, .detections_per_class = draw(d, 1, 4),
        .score_threshold = d->kind == NOTHING_FOUND ? 2 : (float)draw_real(d, (interval){0.2, 0.9}),
        .iou_threshold = (float)draw_real(d, (interval){0.2, 0.6}), .scales = {10, 10, 5, 5});
    draft_note(d, "%d classes, score above %g, overlap up to %g", desc->class_count,
               desc->score_threshold, desc->iou_threshold);
    const tn_tensor* encodings = draft_input(d, SHAPE(1, count, PICK(d, 4, 4, 6)), ACTIVATIONS);
    const int64_t columns = desc->class_count + one_in(d, 2);
    const tn_tensor* scores = draft_input(d, SHAPE(1, count, columns), (interval){0, 1});
    const interval extent = {0.2, 0.8};
    const tn_tensor* anchors =
        draft_parameter(d, draft_values(d, draft_type(d, extent), SHAPE(count, 4), extent));
    draft_finish_all(d, NODE(TN_OP_DETECTION_POST_PROCESS, desc, encodings, scores, anchors), 4,
                     NULL);
}

#define TYPES (F32 | F16 | QU8 | QI8)

const family detection_families[] = {
    {"detection_post_process", "fast", detection, FAST, TYPES, 6, LARGE},
    {"detection_post_process", "several_classes", detection, SEVERAL_CLASSES, TYPES, 3, 0},
    {"detection_post_process", "per_class", detection, PER_CLASS, TYPES, 6, LARGE},
    {"detection_post_process", "nothing_found", detection, NOTHING_FOUND, TYPES, 1, 0},
    {0},
};
