"""The ops whose data decides their outputs' sizes give what ONNX Runtime gives, run after run."""

import numpy as np
import pytest
from onnx import helper

import tenon

from .support import floats, ints, model_of, node, peer_outputs, save

BACKENDS = pytest.mark.parametrize("backend", ["ref", None])
LARGEST = np.iinfo(np.int64).max


def symbolic_model(nodes, inputs, constants=(), outputs="y"):
    """No axis of an input has a size."""
    model = model_of(nodes, (), constants, outputs)
    for name, x in inputs.items():
        element = helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, [None] * x.ndim))
    return model


def assert_series_agrees(nodes, series, directory, backend=None, constants=(), outputs="y"):
    """Runs each of the `series` of inputs on one loaded model, and returns that."""
    proto = symbolic_model(nodes, series[0], constants, outputs)
    model = tenon.load(save(proto, directory), backend, threads=2)
    for inputs in series:
        for ours, theirs in zip(model.run(inputs), peer_outputs(proto, inputs), strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
    return model


def sparse(dtype, share, *shape):
    generator = np.random.default_rng(shape)
    return np.asarray(generator.integers(1, 5, shape) * (generator.random(shape) < share), dtype)


@BACKENDS
@pytest.mark.parametrize("dtype", ["f4", "?", "u1", "i4", "i8"])
def test_non_zero(dtype, backend, tmp_path):
    shapes = [
        (0.5, 2, 3, 4),
        (0.02, 5, 30, 9),
        (0, 2, 3, 4),
        (1, 1, 1, 1),
        (1, 2, 0, 3),
        (1, 3, 2, 2),
    ]
    series = [{"x": sparse(dtype, *each)} for each in shapes]
    assert_series_agrees([node("NonZero", "x")], series, tmp_path, backend)


@pytest.mark.parametrize("shape", [(), (1,), (7,)])
def test_non_zero_of_a_scalar_or_a_vector(shape, tmp_path):
    series = [{"x": np.full(shape, value, np.float32)} for value in (3, -0.0, np.nan, 0)]
    assert_series_agrees([node("NonZero", "x")], series, tmp_path)


@BACKENDS
@pytest.mark.parametrize("dtype", ["f4", "f2", "i8"])
@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}], ids=str)
def test_compress_takes_a_condition_of_any_length(axis, dtype, backend, tmp_path):
    x = np.arange(60, dtype=dtype).reshape(4, 5, 3)
    conditions = [(0.6, 4), (0.5, 3), (0, 5), (0.5, 70), (1, 0), (1, 1), (1, 5)]
    series = [{"x": x, "c": sparse("?", *each)} for each in conditions]
    assert_series_agrees([node("Compress", "x c", **axis)], series, tmp_path, backend)


@BACKENDS
@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i8"])
@pytest.mark.parametrize("is_sorted", [0, 1])
@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}], ids=str)
def test_unique(axis, is_sorted, dtype, backend, tmp_path):
    shapes = [(0.2, 30, 2, 2), (0.3, 2, 30, 2), (0, 3, 3, 3), (1, 1, 1, 1), (1, 4, 5, 6)]
    series = [{"x": sparse(dtype, *each) - 2} for each in shapes]
    nodes = [node("Unique", "x", "y i j n", sorted=is_sorted, **axis)]
    assert_series_agrees(nodes, series, tmp_path, backend, outputs="y i j n")


def test_unique_of_nothing_with_some_outputs_left_out(tmp_path):
    series = [{"x": floats(*values)} for values in ([2, 1, 2], [], [5])]
    assert_series_agrees([node("Unique", "x", "y - - n")], series, tmp_path, outputs="y n")


def detections(batch, classes, count, coarse=False):
    """Coarse values make scores, and overlaps and their threshold, often equal."""
    generator = np.random.default_rng([batch, classes, count])
    boxes = generator.uniform(-1, 5, (batch, count, 4))
    scores = generator.uniform(-2, 6, (batch, classes, count))
    arrays = map(np.round, (boxes, scores)) if coarse else (boxes, scores)
    return {name: np.float32(x) for name, x in zip(("boxes", "scores"), arrays, strict=True)}


@BACKENDS
@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(
    "limits",
    [(), (-3,), (5,), (LARGEST, 0.25), (40, 0.5, 3), (LARGEST, 1, 99), (7, None, 0)],
    ids=str,
)
def test_non_max_suppression(limits, centred, backend, tmp_path):
    named = zip(("most", "overlap", "least"), (ints, floats, floats), limits, strict=False)
    constants = {name: kind(value) for name, kind, value in named if value is not None}
    names = [name if name in constants else "-" for name in ("most", "overlap", "least")]
    inputs = " ".join(["boxes scores", *names[: len(limits)]])
    nodes = [node("NonMaxSuppression", inputs, center_point_box=centred)]
    sizes = [(2, 3, 60), (2, 3, 90, True), (1, 4, 900), (1, 1, 1), (1, 2, 0), (1, 5, 900, True)]
    series = [detections(*each) for each in sizes]
    assert_series_agrees(nodes, series, tmp_path, backend, constants)


def limited(most, overlap, least):
    limits = {"most": np.array(most), "overlap": np.array(overlap, "f4")}
    return detections(2, 3, 50) | limits | {"least": np.array(least, "f4")}


SUPPRESSION = [node("NonMaxSuppression", "boxes scores most overlap least")]


def test_the_limits_of_suppression_may_change_without_a_new_graph(tmp_path):
    limits = [(9, 0.5, 0), (70, 0.1, 2), (LARGEST, 0.3, 1), (0, 0.5, 0), (-1, 0, 0), (1, 0, 9)]
    series = [limited(*each) for each in limits]
    first = assert_series_agrees(SUPPRESSION, series[:1], tmp_path).statistics()
    last = assert_series_agrees(SUPPRESSION, series, tmp_path).statistics()
    assert last.specialisations == first.specialisations


def test_an_overlap_above_1_fails_the_run_and_the_next_one_works(tmp_path):
    good = limited(9, 0.5, 0)
    model = assert_series_agrees(SUPPRESSION, [good], tmp_path)
    (expected,) = model.run(good)
    with pytest.raises(tenon.Error, match="IoU threshold is 1.5"):
        model.run(limited(9, 1.5, 0))
    np.testing.assert_array_equal(model.run(good)[0], expected)


def test_a_detectors_tail_takes_any_count_without_a_new_graph(tmp_path):
    """Boxes are filtered by score, suppressed and gathered, as torchvision exports that."""
    nodes = [
        node("Reshape", "scores flat", "all"),
        node("Greater", "all least", "good"),
        node("NonZero", "good", "found"),
        node("Reshape", "found flat", "places"),
        node("Gather", "boxes places", "some", axis=1),
        node("Compress", "scores good", "theirs", axis=2),
        node("NonMaxSuppression", "some theirs most overlap", "selected"),
        node("Gather", "selected last", "kept", axis=1),
        node("Gather", "some kept", axis=1),
    ]
    constants = {"flat": ints(-1), "most": ints(12), "overlap": floats(0.3), "last": np.int64(2)}
    thresholds = [0, 5.5, 9, 3, 5.9, -9]
    series = [detections(1, 1, 80) | {"least": np.array(each, "f4")} for each in thresholds]
    first = assert_series_agrees(nodes, series[:1], tmp_path, None, constants).statistics()
    last = assert_series_agrees(nodes, series, tmp_path, None, constants).statistics()
    assert last.specialisations == first.specialisations
