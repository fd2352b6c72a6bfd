"""docs/layers.md, for the backends that tests/sdk/conformance does not run."""

import pytest
from conformance_runs import assert_layer_table_is_current
from gpu_runs import require_device


@pytest.mark.parametrize("backend", ["cl", "vulkan"])
def test_a_gpu_backend_takes_what_the_table_says(backend):
    require_device(backend)
    assert_layer_table_is_current(backend)


def test_tosa_takes_what_the_table_says():
    assert_layer_table_is_current("tosa")
