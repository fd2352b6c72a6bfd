"""The ops whose data decides how many results there are, against NumPy and ONNX Runtime."""

import itertools

import numpy as np

from .case import FLOATS, INTEGERS, RNG, case, desc, given, onnx_op, sample

PLAIN = [*FLOATS, *INTEGERS, "bool"]


def padded(values, room):
    result = np.zeros((room, *values.shape[1:]), values.dtype)
    result[: len(values)] = values
    return result


def count_of(values):
    return given("i64", len(values))


def non_zeros():
    inputs = {kind: given(kind, RNG.integers(0, 2, (3, 5, 7))) for kind in PLAIN}
    inputs["special"] = given("f32", [-0.0, np.nan, 0, 1e-45, -np.inf])
    inputs |= {"scalar": given("i32", 4), "none": given("u8", [0, 0]), "empty": sample("f32", 2, 0)}
    for label, x in inputs.items():
        found = np.flatnonzero(x.real)
        outputs = [padded(found, x.data.size), count_of(found)]
        yield case("nonzero", label, "NONZERO", [x], outputs)


def uniques():
    inputs = {
        kind: given(kind, sample(kind, 3).data[RNG.integers(0, 3, (40, 3))]) for kind in PLAIN
    }
    inputs["zeros"] = given("f32", [[0], [-1], [-0.0]])
    for (label, x), is_sorted in itertools.product(inputs.items(), (0, 1)):
        ranks = np.unique(x.real if label in FLOATS else x.data, return_inverse=True)[1]
        _, firsts, inverse, counts = np.unique(ranks.reshape(x.data.shape), True, True, True, 0)
        order = np.arange(len(firsts)) if is_sorted else np.argsort(firsts)
        lists = [firsts[order], np.argsort(order)[inverse.ravel()], counts[order]]
        outputs = [*(padded(each, len(x.data)) for each in lists), count_of(firsts)]
        settings = desc("unique", sorted=is_sorted)
        yield case("unique", f"{label}-sorted{is_sorted}", "UNIQUE", [x], outputs, settings)
    lists = [[1, 0, 0], [1, 0, 1], [1, 2, 0], 2]
    x, outputs = given("f32", [[np.nan], [np.inf], [-np.nan]]), [given("i64", v) for v in lists]
    yield case("unique", "nan", "UNIQUE", [x], outputs, desc("unique", sorted=1))


def suppressed(variant, inputs, selected, scores, room, **fields):
    outputs = [padded(selected, room), padded(np.float32(scores), room), count_of(selected)]
    layer, op = "non_max_suppression", "NON_MAX_SUPPRESSION"
    return case(layer, variant, op, inputs, outputs, desc("suppression", **fields))


def suppressions():
    """Small whole numbers make scores, and overlaps and their threshold, often equal."""
    boxes = given("f32", RNG.integers(0, 5, (2, 50, 4)))
    scores = given("f32", RNG.integers(0, 9, (2, 3, 50)))
    for centred, least in itertools.product((0, 1), (None, given("f32", 3))):
        inputs = [boxes, scores, given("f32", 0.25), least]
        operands = [each and each.data for each in inputs]
        operands.insert(2, np.int64(20))
        selected = onnx_op("NonMaxSuppression", operands, center_point_box=centred)
        variant, best = f"centred{centred}-threshold{bool(least)}", scores.data[tuple(selected.T)]
        yield suppressed(variant, inputs, selected, best, 120, max_per_class=20, centred=centred)

    # The first two boxes have an IoU of 1/2.
    boxes = given("f32", [[[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6]]])
    inputs = [boxes, given("f32", [[[0.9, 0.8, 0.7]]]), given("f32", 0.5)]
    selected = np.int64([[0, 0, 0], [0, 0, 2], [0, 0, 1]])
    yield suppressed("inclusive", inputs, selected[:2], [0.9, 0.7], 4, max_per_class=4, inclusive=1)
    inputs, lowered = [*inputs, None, given("f32", 0.25)], 0.8 * np.exp(-(0.5**2) / (2 * 0.25))
    yield suppressed("soft", inputs, selected, [0.9, 0.7, lowered], 4, max_per_class=4)


GENERATORS = [non_zeros, uniques, suppressions]
