"""The recurrent layers and detection, against LiteRT's reference kernels and ONNX Runtime."""

import itertools

import numpy as np
from flatbuffers import flexbuffers

from .binding import Tensor
from .case import (
    FLOATS,
    RNG,
    Expected,
    case,
    constant,
    desc,
    given,
    like,
    onnx_op,
    raw,
    sample,
    spanning,
)
from .litert import Variable, litert_op, options

BATCH, STEPS, DEPTH, UNITS = 2, 6, 5, 8
TANH = 4  # TFLite's number for it.
FORMS = ["plain", "cifg", "peephole", "projection", "layer_norm"]
FORMS += ["cifg-peephole-projection-layer_norm-clip"]
LAYOUTS = {
    "one_step": (BATCH, DEPTH),
    "batch_major": (BATCH, STEPS, DEPTH),
    "time_major": (STEPS, BATCH, DEPTH),
}


def parameter(kind, *shape, limit=0.6):
    if kind in FLOATS:
        return constant(sample(kind, *shape, low=-limit, high=limit))
    if kind == "i32":
        return Tensor(RNG.integers(-3000, 3000, shape, np.int32), np.float32(1e-5), constant=True)
    codes = sample(kind, *shape).data
    scale = np.float32(limit * RNG.uniform(0.5, 1) / np.iinfo(codes.dtype).max)
    return Tensor(codes, scale, constant=True)


def lstm_parameters(form, size, matrix, vector, bias):
    """Tenon's inputs from the weights on, with parameters of these three kinds."""

    def per_gate(kind, *shape, present=True, limit=0.6):
        gates = [parameter(kind, *shape, limit=limit) if present else None for _ in range(4)]
        return [None, *gates[1:]] if "cifg" in form else gates

    peepholes = per_gate(vector, UNITS, present="peephole" in form)
    peepholes[2] = None
    projection = [parameter(matrix, size, UNITS), parameter(bias, size)]
    return [
        *per_gate(matrix, UNITS, DEPTH),
        *per_gate(matrix, UNITS, size),
        *per_gate(bias, UNITS),
        *peepholes,
        *per_gate(vector, UNITS, present="layer_norm" in form, limit=1.5),
        *(projection if "projection" in form else [None, None]),
    ]


def tflite_lstm(form, layout, integer):
    # LiteRT's integer peepholes cover only as many cells as there are outputs.
    size = 6 if "projection" in form and not (integer and "peephole" in form) else UNITS
    x = sample("qi8" if integer else "f32", *LAYOUTS[layout], low=-1, high=1.2)
    hidden = like(spanning("qi8" if integer else "f32", -0.7, 0.8), np.zeros((BATCH, size)))
    cell = like(Tensor(np.int16(0), 2.0**-12) if integer else x, np.zeros((BATCH, UNITS)))
    rest = lstm_parameters(form, size, *(("i8", "i16", "i32") if integer else ["f32"] * 3))
    clips = (0.5, 0.2) if "clip" in form else (0, 0)
    fields = dict(time_major=layout == "time_major", cell_clip=clips[0], projection_clip=clips[1])
    inner = []
    if integer:
        inner = [Tensor(np.int16(0), np.float32(RNG.uniform(1e-4, 2e-4))) for _ in range(4)]
        inner.append(spanning("qi8", -1, 0.9) if "projection" in form else hidden)
        fields["gate_scales"] = tuple(each.scale for each in inner[:4])
        fields |= dict(hidden_scale=inner[4].scale, hidden_zero_point=inner[4].zero_point)

    state = [Variable(each.data, each.scale, each.zero_point) for each in (hidden, cell)]
    inputs = [x, *rest[:8], rest[12], rest[13], rest[15], *rest[8:12], *rest[20:], *state]
    common = dict(fusedActivationFunction=TANH, cellClip=clips[0], projClip=clips[1])
    name, settings = "LSTM", options("LSTM", **common)
    layer = "q_lstm" if integer else "lstm"
    if layout != "one_step":
        layer, name = "unidirectional_sequence_lstm", "UNIDIRECTIONAL_SEQUENCE_LSTM"
        settings = options("UnidirectionalSequenceLSTM", timeMajor=fields["time_major"], **common)
    y = litert_op(name, [*inputs, *rest[16:20]], [hidden], settings, inner)
    label = f"{form}-{layout}-{'int8' if integer else 'float'}"
    if integer and "layer_norm" in form:
        # LiteRT iterates to the inverse deviation, so outputs may be a hidden state's step off.
        y = [Expected(**vars(each), steps=hidden.scale / each.scale) for each in y]
    return case(layer, label, "LSTM", [x, hidden, cell, *rest], y, desc("lstm", **fields))


def tflite_lstms():
    return itertools.starmap(tflite_lstm, itertools.product(FORMS, LAYOUTS, (False, True)))


def onnx_settings(reverse, clip):
    direction = "reverse" if reverse else "forward"
    return dict(hidden_size=UNITS, direction=direction) | (dict(clip=clip) if clip else {})


def onnx_lstms():
    """These start from a state that is not zero."""
    variants = {"tanh": (0, 0), "sigmoid": (1, 0), "relu": (0, 0.75)}
    for (activation, (reverse, clip)), kind in itertools.product(variants.items(), FLOATS):
        x = sample(kind, *LAYOUTS["time_major"], low=-1, high=1)
        hidden, cell = (sample(kind, BATCH, UNITS, low=-1, high=1) for _ in range(2))
        rest = lstm_parameters("peephole", UNITS, kind, kind, kind)

        def stacked(first, gates=(0, 3, 1, 2), rest=rest):
            return np.concatenate([rest[first + gate].real for gate in gates])[None]

        biases = np.pad(stacked(8), ((0, 0), (0, 4 * UNITS)))
        inputs = [x.real, stacked(0), stacked(4), biases, None, hidden.real[None], cell.real[None]]
        settings = onnx_settings(reverse, clip)
        settings["activations"] = ["Sigmoid", activation.title(), activation.title()]
        y, *last = onnx_op("LSTM", [*inputs, stacked(12, (0, 3, 1))], 3, **settings)
        outputs = [like(x, y[:, 0]), *(like(x, each[0]) for each in last)]
        fields = dict(reverse=reverse, gate_clip=clip, activation=f"CELL_{activation.upper()}")
        inputs, fields = [x, hidden, cell, *rest], desc("lstm", time_major=1, **fields)
        label = f"{activation}-state-{kind}"
        yield case("unidirectional_sequence_lstm", label, "LSTM", inputs, outputs, fields)


def grus():
    for kind, linear, reverse in itertools.product(FLOATS, (0, 1), (0, 1)):
        x = sample(kind, *LAYOUTS["batch_major"], low=-1, high=1)
        hidden = sample(kind, BATCH, UNITS, low=-1, high=1)
        rest = [parameter(kind, 3 * UNITS, *tail) for tail in ([DEPTH], [UNITS], [], [])]
        biases = np.concatenate([rest[2].real, rest[3].real])
        inputs = [rest[0].real[None], rest[1].real[None], biases[None], None, hidden.real[None]]
        clip, activation = (0.75, "Relu") if reverse == linear else (0, "Tanh")
        settings = onnx_settings(reverse, clip)
        settings |= dict(linear_before_reset=linear, activations=["Sigmoid", activation])
        y, last = onnx_op("GRU", [x.real.swapaxes(0, 1), *inputs], 2, **settings)
        outputs = [like(x, y[:, 0].swapaxes(0, 1)), like(x, last[0])]
        fields = dict(reverse=reverse, linear_before_reset=linear, gate_clip=clip)
        fields = desc("gru", activation=f"CELL_{activation.upper()}", **fields)
        yield case("gru", f"{kind}-{linear}{reverse}", "GRU", [x, hidden, *rest], outputs, fields)


def basic_lstm():
    batch, unit = 200, Tensor(np.uint8(0), 2.0**-7, 128)
    x, hidden = (raw(unit, sample("u8", batch, size).data) for size in (DEPTH, UNITS))
    cell = Tensor(sample("i16", batch, UNITS).data >> RNG.integers(0, 6, UNITS, np.int16), 2.0**-11)
    # LiteRT has no reference product here. Its fast one rounds alike for multipliers over 1/2.
    weights = constant(sample("qu8", 4 * UNITS, DEPTH + UNITS, low=-2.5, high=2.3))
    bias = Tensor(parameter("i32", 4 * UNITS).data, weights.scale / 128, constant=True)
    settings = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    y = litert_op("LSTM", [x, hidden, weights, bias, cell], [hidden, cell] * 2, settings)
    yield case("quantized_lstm", "uint8", "QUANTIZED_LSTM", [x, hidden, cell, weights, bias], y[:2])


def detection(variant, kind="f32", background=1, per_class=0, threshold=0.3):
    anchors, classes = 40, 3
    codes = RNG.permutation(256)[: anchors * (classes + background)].reshape(1, anchors, -1)
    inputs = [
        sample(kind, 1, anchors, 4, low=-2, high=2),
        like(spanning(kind, 0, 1), codes / 255),
        constant(sample(kind, anchors, 4, low=0.2, high=0.7)),
    ]
    shared = dict(max_detections=8, max_classes_per_detection=1, detections_per_class=3)
    settings = shared | dict(y_scale=10.0, x_scale=9.0, h_scale=5.0, w_scale=4.0)
    settings |= dict(num_classes=classes, use_regular_nms=bool(per_class))
    settings |= dict(nms_score_threshold=threshold, nms_iou_threshold=0.3)
    packed = bytes(flexbuffers.Dumps(settings))
    outputs = litert_op("TFLite_Detection_PostProcess", inputs, [sample("f32")] * 4, packed)
    # LiteRT's fast form does not write the slots that it leaves unused.
    count = int(outputs[3].data[0])
    for output in outputs[:3]:
        output.data[:, count:] = 0
    fields = dict(class_count=classes, per_class=per_class, scales=(10, 9, 5, 4), **shared)
    fields = desc("detection", score_threshold=threshold, iou_threshold=0.3, **fields)
    op = "DETECTION_POST_PROCESS"
    return case("detection_post_process", variant, op, inputs, outputs, fields)


def detections():
    # Only 7 of the scores can reach 0.975, which leaves at least one of the 8 slots empty.
    yield detection("fast")
    yield detection("fast-qu8", "qu8")
    yield detection("fast-no_background", background=0)
    yield detection("fast-zero_padded", threshold=0.975)
    yield detection("per_class", per_class=1)
    yield detection("per_class-zero_padded", per_class=1, threshold=0.975)
    # Encodings of zero decode to the anchors. The second overlaps the first by 0.6 and is dropped.
    anchors = given("f32", [[1, 1, 2, 2], [1, 1.5, 2, 2], [5, 5, 2, 4]])
    scores = given("f32", [[[0.5, 0.9], [0.8, 0.1], [0.7, 0.2]]])
    boxes = [[0, 0, 2, 2]] * 2 + [[4, 3, 6, 7]] * 2 + [[0] * 4] * 2
    values = [boxes], [[1, 0, 0, 1, 0, 0]], [[0.9, 0.5, 0.7, 0.2, 0, 0]], [2]
    fields = dict(class_count=2, max_detections=3, max_classes_per_detection=2)
    yield case(
        "detection_post_process",
        "fast-anchor_decoding-two_classes",
        "DETECTION_POST_PROCESS",
        [given("f32", np.zeros((1, 3, 4))), scores, anchors],
        [given("f32", each) for each in values],
        desc("detection", iou_threshold=0.5, scales=(1, 1, 1, 1), **fields),
    )


GENERATORS = [tflite_lstms, onnx_lstms, grus, basic_lstm, detections]
