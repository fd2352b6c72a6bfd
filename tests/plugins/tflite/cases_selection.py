"""Cases of the ops whose data decides how many results there are."""

import numpy as np

from .case import BOOL, F32, I32, I64, RNG, case, collect, const, fixed, given, like, out, rand
from .generator import options


def places():
    for dtype in (BOOL, F32, I32, I64, "int8", "uint8"):
        yield case("WHERE", dtype, [given(RNG.integers(0, 2, (3, 4, 5)), dtype)], out(I64))
    yield case("WHERE", "vector", [given([0, np.nan, -0.0, 2, -1], F32)], out(I64))
    yield case("WHERE", "none", [given(np.zeros((2, 3)), BOOL)], out(I64))
    yield case("WHERE", "constant", [fixed(rand(BOOL, 3, 4))], out(I64))


def distinct_values():
    def unique(label, x, index=I32):
        settings = options("Unique", idxOutType={I32: 2, I64: 4}[index])
        return case("UNIQUE", label, [x], [like(x), out(index)], settings)

    for dtype in (F32, I32, I64, "int16", "uint8"):
        yield unique(dtype, given(RNG.integers(0, 9, 20), dtype))
    yield unique("i8-i64", rand("i8", 300), I64)
    yield unique("constant", const([4, 1, 4, 0, 1]))


def suppression(label, most=6, iou=0.3, score=0.2, sigma=None, make=const):
    corners = RNG.uniform(0, 1, (30, 2))
    boxes = given(np.hstack([corners, corners + RNG.uniform(-0.6, 0.6, (30, 2))]), F32)
    inputs = [boxes, rand(F32, 30, low=0, high=1), make(most), make(iou, F32), make(score, F32)]
    if sigma is None:
        return case("NON_MAX_SUPPRESSION_V4", label, inputs, [out(I32), out(I32)])
    inputs.append(make(sigma, F32))
    return case("NON_MAX_SUPPRESSION_V5", label, inputs, [out(I32), out(), out(I32)])


def suppressions():
    for sigma in (None, 0.0, 0.5):
        yield suppression(f"full-{sigma}", sigma=sigma)
        yield suppression(f"padded-{sigma}", most=40, sigma=sigma)
        yield suppression(f"none-{sigma}", score=2, sigma=sigma)
        yield suppression(f"given-{sigma}", most=20, iou=0.1, sigma=sigma, make=given)
    yield suppression("no-overlap-is-too-much", iou=0)


CASES = collect(places, distinct_values, suppressions)
