#include <math.h>

#include "ops/rules/rules.h"

static tn_status check_descriptor(const tn_detection_desc* desc, tn_message* why) {
    TN_TRY(tn_check_at_least("class_count", desc->class_count, 1, why));
    TN_TRY(tn_check_at_least("max_detections", desc->max_detections, 0, why));
    TN_TRY(tn_check_at_least("max_classes_per_detection", desc->max_classes_per_detection, 1, why));
    if (desc->per_class) {
        TN_TRY(tn_check_at_least("detections_per_class", desc->detections_per_class, 1, why));
    }
    TN_REQUIRE(!isnan(desc->score_threshold), "score_threshold is NaN");
    TN_REQUIRE(desc->iou_threshold >= 0 && desc->iou_threshold <= 1,
               "iou_threshold is %g; it must be from 0 to 1", desc->iou_threshold);
    for (uint32_t i = 0; i < TN_COUNT(desc->scales); i++) {
        TN_REQUIRE(isnormal(desc->scales[i]), "scale %u is %g; it must be finite and not 0", i,
                   desc->scales[i]);
    }
    return TN_OK;
}

tn_status tn_infer_detection(const tn_node* node, tn_tensor* const* outputs, tn_message* why) {
    static const char* const names[] = {"the encoding tensor", "the score tensor",
                                        "the anchor tensor"};
    const tn_detection_desc* desc = node->detection;
    TN_TRY(check_descriptor(desc, why));
    for (uint32_t i = 0; i < TN_COUNT(names); i++) {
        TN_TRY(tn_check_class(names[i], node->inputs[i], TN_CLASS_REAL, why));
    }
    TN_TRY(tn_check_rank(names[0], node->inputs[0], 3, 3, why));
    const int64_t anchors = node->inputs[0]->dims[1];
    const int64_t codes = node->inputs[0]->dims[2];
    const int64_t scores = tn_tensor_channels(node->inputs[1]);
    TN_TRY(tn_check_at_least("the size of an encoding", codes, 4, why));
    TN_TRY(tn_check_range("the number of scores per anchor", scores, desc->class_count,
                          (int64_t)desc->class_count + 1, why));
    TN_TRY(tn_check_shape(names[0], node->inputs[0], 3, (int64_t[]){1, anchors, codes}, why));
    TN_TRY(tn_check_shape(names[1], node->inputs[1], 3, (int64_t[]){1, anchors, scores}, why));
    TN_TRY(tn_check_shape(names[2], node->inputs[2], 2, (int64_t[]){anchors, 4}, why));

    static const uint32_t ranks[] = {3, 2, 2, 1};
    const int64_t dims[] = {1, (int64_t)desc->max_detections * desc->max_classes_per_detection, 4};
    for (uint32_t i = 0; i < TN_COUNT(ranks); i++) {
        outputs[i]->rank = ranks[i];
        for (uint32_t axis = 0; axis < ranks[i]; axis++) outputs[i]->dims[axis] = dims[axis];
        TN_TRY(tn_fixed_type(outputs[i], TN_F32, TN_F32, why));
    }
    return TN_OK;
}
