"""Random numbers, against Python's integers and NumPy; and RoiAlign, against ONNX Runtime."""

import itertools
from statistics import NormalDist

import numpy as np

from .case import FLOATS, case, channels_first, channels_last, desc, given, like, onnx_op, sample

WORD = 2**64


def split_mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
    return z ^ z >> 31


def random_bits(key, count):
    stream = split_mix(key % WORD)
    return [split_mix((stream + (i + 1) * 0x9E3779B97F4A7C15) % WORD) >> 40 for i in range(count)]


def normal(bits):
    """The exact quantiles at 32 steps in each power of two, and straight lines between them."""
    steps = np.outer(2.0 ** np.arange(24), 1 + np.arange(32) / 32).ravel()
    quantiles = [-NormalDist().inv_cdf(step / 2**25) for step in steps]
    sizes = np.interp(np.array(bits) | 1, [*steps, 2**24], [*quantiles, 0])
    return np.where(np.array(bits) & 1, -sizes, sizes)


def random_numbers():
    for key in (0, -1, 0x0123456789ABCDEF):
        bits = random_bits(key, 3000)
        for kind, y in (("UNIFORM", np.array(bits) / 2**24), ("NORMAL", normal(bits))):
            settings = desc("random", kind=f"RANDOM_{kind}", rank=2, dims=(3, 1000))
            y = given("f32", y.reshape(3, 1000))
            steps = 0 if kind == "UNIFORM" else None
            label = f"{kind.lower()}-{key}"
            yield case("random", label, "RANDOM", [given("i64", key)], y, settings, steps)


def regions():
    corners = [[1, 2, 9, 7], [-6, -5, 20, 30], [3, 3, 3.5, 3.25]]
    for kind, mode, half_pixel in itertools.product(FLOATS[:3], ("avg", "max"), (0, 1)):
        x, boxes, images = sample(kind, 2, 5, 6, 3), given(kind, corners), given("i64", [1, 0, 1])
        y = onnx_op(
            "RoiAlign",
            [channels_first(x.real), boxes.real, images.data],
            mode=mode,
            output_height=3,
            output_width=2,
            sampling_ratio=2,
            spatial_scale=0.5,
            coordinate_transformation_mode="half_pixel" if half_pixel else "output_half_pixel",
        )
        fields = dict(size=(3, 2), samples=2, half_pixel=half_pixel, scale=0.5)
        settings = desc("roi_align", kind="ROI_MAX" if mode == "max" else "ROI_AVERAGE", **fields)
        label, y = f"{kind}-{mode}-{half_pixel}", like(x, channels_last(y))
        yield case("roi_align", label, "ROI_ALIGN", [x, boxes, images], y, settings)


GENERATORS = [random_numbers, regions]
