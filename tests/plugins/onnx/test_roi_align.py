"""RoiAlign and DeformConv, on the CPU backend and on ref, against ONNX Runtime."""

import numpy as np
import pytest

import tenon

from .support import ints, model_of, node, peer_outputs, real


def assert_agrees(op, inputs, opset=21, **attributes):
    proto = model_of([node(op, " ".join(inputs), **attributes)], inputs, opset=opset)
    (expected,) = peer_outputs(proto, inputs)
    for backends in ((), "ref"):
        (actual,) = tenon.load(proto.SerializeToString(), backends, threads=2).run(inputs)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, expected, 1e-4, 1e-4)


def regions(count=9):
    first = real(count, 2) * 60 + 40
    boxes = np.concatenate([first, first + np.abs(real(count, 2, seed=1)) * 120], 1)
    return {"x": real(2, 70, 40, 50), "boxes": boxes, "images": np.arange(count) % 2}


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 2, 19])
@pytest.mark.parametrize("form", ["half_pixel", "output_half_pixel", None])
def test_roi_align(mode, samples, form):
    attributes = dict(output_height=3, output_width=1 + samples % 5, spatial_scale=0.25)
    attributes |= {"coordinate_transformation_mode": form} if form else {"opset": 10}
    assert_agrees("RoiAlign", regions(), mode=mode, sampling_ratio=samples, **attributes)


def test_no_boxes_give_an_empty_result():
    assert_agrees("RoiAlign", regions(0), output_height=7, output_width=7)


@pytest.mark.parametrize("backends", [(), "ref"])
def test_wild_boxes_are_zeros_and_a_wrong_image_is_an_error(backends):
    boxes = np.float32([[-1e9, -1e9, 1e9, 1e9], [0, 0, np.inf, 3e38], [np.nan] * 4])
    inputs = {"x": real(1, 2, 8, 8), "boxes": boxes, "images": ints(0, 0, 0)}
    proto = model_of([node("RoiAlign", "x boxes images")], inputs)
    model = tenon.load(proto.SerializeToString(), backends, threads=1)
    with pytest.raises(tenon.InvalidError, match="index 1 "):
        model.run(inputs | {"images": ints(0, 1, 0)})
    np.testing.assert_allclose(model.run(inputs)[0], 0, atol=1e-9)


@pytest.mark.parametrize(("group", "offset_group"), [(1, 1), (1, 3), (2, 1), (2, 3), (6, 6)])
def test_deform_conv(group, offset_group):
    inputs = {"x": real(2, 6, 7, 9), "w": real(12, 6 // group, 3, 2)}
    inputs |= {"offsets": real(2, offset_group * 12, 4, 8) * 3, "b": real(12)}
    if offset_group > 1:
        inputs["mask"] = real(2, offset_group * 6, 4, 8)
    window = dict(strides=[2, 1], dilations=[1, 2], pads=[1, 0, 2, 1])
    assert_agrees("DeformConv", inputs, group=group, offset_group=offset_group, **window)
