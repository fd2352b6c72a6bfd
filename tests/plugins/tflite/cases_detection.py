"""Cases of TFLite_Detection_PostProcess."""

from flatbuffers import flexbuffers

from .case import (
    F32,
    RNG,
    case,
    collect,
    fixed,
    holding,
    out,
    rand,
)

ANCHORS, CLASSES = 40, 3


def detection(label, kind=F32, background=1, **changes):
    settings = dict(num_classes=CLASSES, max_detections=6, max_classes_per_detection=1)
    settings |= dict(nms_score_threshold=0.3, nms_iou_threshold=0.4)
    settings |= dict(y_scale=10.0, x_scale=9.0, h_scale=5.0, w_scale=4)
    # No two scores are equal, in 8 bits either.
    columns = CLASSES + background
    scores = RNG.permutation(256)[: ANCHORS * columns].reshape(1, ANCHORS, columns) / 255
    inputs = [
        rand(kind, 1, ANCHORS, 4, low=-2, high=2),
        holding(out(kind, 0, 1), scores),
        fixed(rand(kind, ANCHORS, 4, low=0.2, high=0.7)),
    ]
    packed = bytes(flexbuffers.Dumps(settings | changes))
    return case("TFLite_Detection_PostProcess", label, inputs, [out() for _ in range(4)], packed)


def detections():
    return [
        detection("fast"),
        detection("u8", "u8"),
        detection("no-background", background=0),
        detection("per-class", use_regular_nms=True, detections_per_class=2),
        detection("per-class-padded", use_regular_nms=True, nms_score_threshold=0.99),
    ]


CASES = collect(detections)
