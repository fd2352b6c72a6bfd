"""Fallbacks can be asked about, and names cannot steer the terminal."""

import numpy as np
import pytest

import tenon

from ...system.plans.support import NPU, sandwich

X = np.ones((4, 8), np.float32)


def test_a_model_says_what_fell_back(tmp_path):
    model = tenon.load(sandwich(tmp_path), "npu", [NPU])
    np.testing.assert_allclose(model.run(X)[0], np.sin(2 * X) ** 2, 1e-5)
    (declined,) = model.fallbacks()
    assert (declined.backend, declined.kind, declined.nodes) == ("npu", "declined", 1)
    assert '"wave"' in declined.reason
    model = tenon.load(sandwich(tmp_path), "ref")
    model.run(X)
    assert model.fallbacks() == ()


def test_a_failure_in_a_run_is_one_contexts(adder, brittle, monkeypatch):
    monkeypatch.setenv("BRITTLE_FAULT", "run:exit")
    model = tenon.load(adder, **brittle, isolate=True)
    context, unused = model.context(), model.context()
    np.testing.assert_array_equal(context.run(X[0, :4], X[0, :4])[0], [2] * 4)
    (failure,) = context.fallbacks()
    assert (failure.backend, failure.kind) == ("brittle", "run_failed")
    assert "exited with status 7" in failure.reason
    assert unused.fallbacks() == ()


def test_plans_notices_and_errors_hold_no_control_characters(tmp_path, caplog):
    name = "é\x1b[2J\x9b\u202e\nforged"
    path = sandwich(tmp_path, ("double", name, "square"))
    model = tenon.load(path, "npu", [NPU])
    assert name in [node.name for node in model.plan().nodes]
    with pytest.raises(tenon.UnsupportedError) as native:
        tenon.load(path, "npu", [NPU], strict=True)
    with pytest.raises(tenon.InvalidError) as own:
        model.run({name: X})
    for text in (str(model.plan()), caplog.text, str(native.value), str(own.value)):
        assert "é?[2J??" in text and "\nforged" not in text
