"""The random ops have LiteRT's types, shapes and distributions, but numbers of their own."""

import numpy as np
import pytest
from harness import run_model

from .case import F32, I32, I64, case, const, given, out
from .generator import model_bytes, options
from .oracle import invoke, reference


def random_case(name, seed=0):
    seeds = options("Random", seed=seed, seed2=2 * seed)
    if name != "MULTINOMIAL":
        return case(name, "", [given([2, 20000])], out(), seeds)
    logits = given([[0, 1, -np.inf, 2], [3, 3, 1, 2]], F32)
    return case(name, "", [logits, const(20000)], out(I64 if seed else I32), seeds)


RANDOM_OPS = ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"]


@pytest.mark.parametrize("seed", [0, 7])
@pytest.mark.parametrize("name", RANDOM_OPS)
def test_the_distribution_is_litert_s_and_the_models_seed_comes_first(name, seed, saved, tmp_path):
    drawn = random_case(name, seed)
    model = model_bytes(*drawn.subgraphs)
    (expected,) = invoke(reference(model), drawn.inputs)
    actual, other = (
        run_model(saved(model), drawn.inputs, tmp_path, "--seed", n)[0] for n in (1, 2)
    )
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(actual, other) == bool(seed)
    for bound in (-2, -1, 0, 0.3, 0.9, 1, 2):
        np.testing.assert_allclose((actual <= bound).mean(1), (expected <= bound).mean(1), 0, 0.03)
