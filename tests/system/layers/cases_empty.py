"""Nodes with an empty input and an output that is not empty, so that a kernel does run."""

import numpy as np

from .case import case, desc, given, holding, like, raw, sample
from .cases_recurrent import DEPTH, UNITS, lstm_parameters, parameter
from .cases_spatial import bias_for, geometry, product_steps, weights_for


def sums_of_nothing():
    for kind in ("f32", "f16", "qi8"):
        x, weights = sample(kind, 2, 0), weights_for(kind, 3, 0)
        bias, steps = bias_for(kind, x, weights, 3), product_steps(kind)
        y = holding(kind, np.tile(bias.real, (2, 1)))
        inputs = [x, weights, bias]
        yield case("fully_connected", f"empty-{kind}", "FULLY_CONNECTED", inputs, y, steps=steps)
        for label, shape in (("no_channels", (1, 2, 1, 0)), ("only_padding", (1, 0, 1, 4))):
            x = like(x, np.zeros(shape))
            inputs = [x, raw(sample(kind), np.ones((3, 1, 1, shape[3]))), bias]
            inputs[1].scale, inputs[1].zero_point = weights.scale, 0
            fields = desc("conv", groups=1, **geometry(2, pad_before=(2 - shape[1], 0)))
            y = holding(kind, np.tile(bias.real, (1, 2, 1, 1)))
            yield case("convolution2d", f"{label}-{kind}", "CONV2D", inputs, y, fields, steps)
    inputs = [sample("f32", 1, 2, 3, 4), sample("f32", 1, 2, 0, 4), sample("f32", 1, 2, 0, 5)]
    y, fields = np.zeros((1, 2, 3, 5), np.float32), desc("attention", scale=1)
    yield case("attention", "no_keys", "ATTENTION", inputs, y, fields)


def nothing_to_move():
    x = sample("qu8", 1, 0, 2)
    y = like(x, np.zeros((2, 1, 2)))
    fields = desc("batch_space", block=(2,), before=(1,), after=(1,))
    yield case("space_to_batch_nd", "empty", "SPACE_TO_BATCH", [x], y, fields)
    x, fields = sample("f32", 3, 2), desc("scatter", kind="SCATTER_ADD")
    inputs = [x, given("i32", np.zeros((0, 1))), sample("f32", 0, 2)]
    yield case("scatter_nd", "no_updates", "SCATTER_ND", inputs, x.data, fields)
    inputs, y = [x, given("i32", np.zeros((4, 0)))], np.stack([x.data] * 4)
    yield case("gather_nd", "empty_tuples", "GATHER_ND", inputs, y, desc("gather"))
    inputs = [sample("f32", 1, 0, 4), sample("f32", 1, 0, 2), sample("f32", 0, 4)]
    outputs = [np.zeros(shape, np.float32) for shape in ((1, 3, 4), (1, 3), (1, 3), 1)]
    fields = dict(class_count=2, max_detections=3, max_classes_per_detection=1, scales=(1,) * 4)
    layer, op = "detection_post_process", "DETECTION_POST_PROCESS"
    yield case(layer, "no_anchors", op, inputs, outputs, desc("detection", **fields))


def no_steps():
    x, y = sample("f32", 2, 0, DEPTH), sample("f32", 2, 0, UNITS)
    state = [sample("f32", 2, UNITS), sample("f32", 2, UNITS)]
    inputs = [x, *state, *lstm_parameters("plain", UNITS, "f32", "f32", "f32")]
    yield case("unidirectional_sequence_lstm", "empty", "LSTM", inputs, [y, *state], desc("lstm"))
    inputs = [x, state[0], parameter("f32", 3 * UNITS, DEPTH), parameter("f32", 3 * UNITS, UNITS)]
    yield case("gru", "empty", "GRU", inputs, [y, state[0]], desc("gru"))


GENERATORS = [sums_of_nothing, nothing_to_move, no_steps]
