#include "draft.h"

enum { FAST, SEVERAL_CLASSES, PER_CLASS, NOTHING_FOUND };

static void detection(draft* d) {
    const int64_t count = d->edge == LARGE ? 517 : widen(d, "anchors", draw(d, 5, 40), 1 << 12);
    tn_detection_desc* desc = TN_DESC(
        tn_detection_desc,
        .class_count = widen(d, "classes", draw_named(d, "classes", 2, 5), 1 << 8),
        .max_detections = widen(d, "detections", choose_between(d, "kept", 1, 12), 1 << 7),
        .max_classes_per_detection = d->kind == SEVERAL_CLASSES ? 2 : 1,
        .per_class = d->kind == PER_CLASS,
        .detections_per_class = choose_between(d, "kept of a class", 1, 4),
        .iou_threshold = (float)draw_real(d, (interval){0.2, 0.6}), .scales = {10, 8, 5, 4});
    desc->score_threshold =
        d->kind == NOTHING_FOUND ? 2 : (float)draw_real(d, (interval){0.2, 0.9});
    draft_note(d, "%d classes, score above %g, overlap up to %g", desc->class_count,
               desc->score_threshold, desc->iou_threshold);
    const tn_tensor* encodings =
        draft_input(d, SHAPE(1, count, CHOOSE(d, "columns", 4, 4, 6)), ACTIVATIONS);
    const int64_t columns = desc->class_count + maybe(d, "background", 2);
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
    {"detection_post_process", "nothing_found", detection, NOTHING_FOUND, TYPES, 1, NO_SERIES},
    {0},
};
