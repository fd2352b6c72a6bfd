"""Running generated models on each backend, with the default rewrites."""

import json

import numpy as np
import pytest
from gpu_runs import DRIVERS, own_options, require_device
from harness import HOST_BACKEND, run_model, tenon
from onnx_models import save_model


class Runner:
    """A backend, with its own options as "KEY=VALUE"."""

    def __init__(self, directory, backend, *settings):
        if backend in DRIVERS:
            require_device(backend)
        self.directory = directory
        self.options = ["--backend", backend, "--strict", *own_options(backend, settings)]

    def check(self, nodes, inputs, constants, expected, atol=1e-4, rtol=1e-4):
        """Compares each output, which `expected` names, with its value in double."""
        self.model = save_model(self.directory, nodes, inputs, constants, expected)
        results = run_model(self.model, inputs.values(), self.directory, *self.options)
        for (name, wanted), actual in zip(expected.items(), results, strict=True):
            with np.errstate(over="ignore"):
                rounded = wanted.astype(np.float32)
            np.testing.assert_allclose(actual, rounded, rtol, atol, err_msg=name)

    def plan(self):
        """The nodes of the last model."""
        return list(json.loads(tenon("plan", self.model, "--json", *self.options).stdout).values())


@pytest.fixture
def runner(request, tmp_path):
    """The parameter is the backend and its settings, with spaces between. Default: the host."""
    backend, *settings = getattr(request, "param", "host").split()
    return Runner(tmp_path, HOST_BACKEND if backend == "host" else backend, *settings)
