"""Variable tensors and resource variables last from run to run, until a reset."""

import subprocess

import numpy as np
import pytest
from harness import BUILD

from .cases_stateful import CASES
from .generator import model_bytes
from .oracle import assert_agree, invoke, reference


def has_state(case):
    operands = (tensor for op in case.subgraphs[0].ops for tensor in op.inputs if tensor)
    return any(tensor.role == "variable" or tensor.dtype == "resource" for tensor in operands)


@pytest.mark.parametrize("case", [*filter(has_state, CASES)], ids=lambda case: case.name)
def test_state_is_kept_and_reset(case, saved):
    steps = [[np.roll(value, step) for value in case.inputs] for step in range(4)]
    interpreter = reference(model_bytes(*(case.oracle or case.subgraphs)))
    expected = [invoke(interpreter, inputs) for inputs in steps]
    # After the reset, the first two steps give what they gave at the start.
    result = subprocess.run(
        [
            BUILD / "tests/bin/tflite-driver",
            "steps",
            saved(model_bytes(*case.subgraphs)),
            "rrrrzrr",
        ],
        input=b"".join(value.tobytes() for inputs in steps + steps[:2] for value in inputs),
        stdout=subprocess.PIPE,
        check=True,
    )
    offset = 0
    for wanted in (output for outputs in expected + expected[:2] for output in outputs):
        actual = np.frombuffer(result.stdout, wanted.dtype, wanted.size, offset)
        assert_agree([actual.reshape(wanted.shape)], [wanted])
        offset += wanted.nbytes
    assert offset == len(result.stdout)
