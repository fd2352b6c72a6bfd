/// Decoding and non-maximum suppression for single-shot detectors.
#ifndef TENON_OPS_DETECTION_H
#define TENON_OPS_DETECTION_H

#include <tenon/tensor.h>

/// TN_OP_DETECTION_POST_PROCESS: encodings [1, A, 4 or more] (y, x, h, w), scores [1, A, classes,
/// with or without a leading background], anchors [A, 4] (centre y, x, h, w) -> boxes [1, D, 4]
/// (ymin, xmin, ymax, xmax), classes [1, D], scores [1, D], count [1]. The outputs are f32 and
/// padded with zeros; D is `max_detections * max_classes_per_detection`.
typedef struct tn_detection_desc {
    uint32_t struct_size;
    int32_t class_count;  ///< Without the background.
    int32_t max_detections;
    int32_t max_classes_per_detection;
    int32_t per_class;  ///< Not 0: suppress in each class. 0: once, by each box's best score.
    int32_t detections_per_class;
    float score_threshold;
    float iou_threshold;
    float scales[4];  ///< What the encodings y, x, h and w are divided by.
} tn_detection_desc;

#endif
