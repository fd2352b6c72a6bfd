"""A value that fails LiteRT's run fails Tenon's, whether it is an input or a constant."""

import os

import numpy as np
import pytest
from harness import HOST_BACKEND, tenon

from .case import F32, I32, I64, case, const, fixed, given, holding, like, out, rand
from .generator import model_bytes, options
from .oracle import invoke, reference

BACKEND = os.environ.get("TENON_TEST_BACKEND", HOST_BACKEND)
TABLE, ROW, CODES = fixed(rand(F32, 3, 3)), fixed(rand(F32, 1)), out("i8", -3, 5)
NEGATIVE, ZERO = "index -2 is negative", "division by zero"


def failure(message, name, *inputs, y=None, settings=None):
    """The one input that is no constant holds the bad value."""
    bad = next(tensor for tensor in inputs if tensor.role == "input")
    return pytest.param(message, name, inputs, y or out(), settings, id=f"{name}-{bad.dtype}")


def indices():
    for dtype in ("int16", I32, I64):
        yield failure(NEGATIVE, "GATHER", TABLE, given([0, -2], dtype), settings=options("Gather"))
    yield failure(NEGATIVE, "GATHER_ND", TABLE, given([[1, -2]]))
    yield failure(NEGATIVE, "EMBEDDING_LOOKUP", given([-2, 1]), TABLE)
    yield failure(NEGATIVE, "SCATTER_ND", given([[1, -2]]), ROW, const([3, 3]))
    inputs = [given([[1, -2]], I64), const([3, 3]), ROW, const(0, F32)]
    yield failure(NEGATIVE, "SPARSE_TO_DENSE", *inputs, settings=options("SparseToDense"))
    yield failure("segment id -2 is negative", "SEGMENT_SUM", TABLE, given([-2, 0, 1]))
    yield failure("segment id 0 is out of order", "SEGMENT_SUM", TABLE, given([1, 0, 1]))
    settings, lengths = options("ReverseSequence", seqDim=1), given([2**32 + 1, 1, 1], I64)
    yield failure("is outside", "REVERSE_SEQUENCE", TABLE, lengths, settings=settings)


def numbers():
    for name, dtype in (("DIV", I32), ("FLOOR_DIV", I32), ("FLOOR_DIV", F32), ("FLOOR_MOD", I64)):
        inputs = [const([4, 5], dtype), given([1, 0], dtype)]
        settings = options("Div") if name == "DIV" else None
        yield failure(ZERO, name, *inputs, y=out(dtype), settings=settings)
    inputs = [holding(CODES, [4, 3], "constant"), holding(CODES, [1, 0])]
    yield failure(ZERO, "DIV", *inputs, y=like(CODES), settings=options("Div"))
    yield failure("exponent -1 is negative", "POW", const([4, 5]), given([1, -1]), y=out(I32))
    for name in ("SQRT", "RSQRT"):
        yield failure("has no square root", name, holding(CODES, [4, -1]), y=like(CODES))


@pytest.mark.parametrize(("message", "name", "inputs", "y", "settings"), [*indices(), *numbers()])
def test_the_run_fails_and_names_the_value(message, name, inputs, y, settings, saved, tmp_path):
    model = case(name, "", list(inputs), y.but(name="faulty"), settings)
    content = model_bytes(*model.subgraphs)
    with pytest.raises(RuntimeError):
        invoke(reference(content), model.inputs)
    np.save(tmp_path / "bad.npy", *model.inputs)
    run = ("run", saved(content), "-i", tmp_path / "bad.npy")
    error = tenon(*run, "--backend", "ref", status=1).stderr
    assert message in error and "faulty" in error
    # A GPU, and any backend that is given the check's lowering, only finds an index out of range.
    for backend in ((BACKEND,), ("ref", "--option", "ref.primitives=1")):
        error = tenon(*run, "--backend", *backend, status=1).stderr
        assert message in error or "index" in error

    constants = case(name, "", list(map(fixed, inputs)), y, settings)
    assert message in tenon("run", saved(model_bytes(*constants.subgraphs)), status=1).stderr
