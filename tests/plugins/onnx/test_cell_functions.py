"""Every activation of RNN, GRU and LSTM, in every place, against ONNX Runtime."""

import numpy as np
import pytest

import tenon

from .support import model_of, node, peer_outputs, real

FUNCTIONS = {
    "Affine": (0.6, 0.1),
    "Tanh": (),
    "LeakyRelu": (0.2,),
    "HardSigmoid": (0.3, 0.4),
    "Softsign": (),
    "ThresholdedRelu": (0.1,),
    "ScaledTanh": (0.9, 1.3),
    "Relu": (),
    "Elu": (0.7,),
    "Sigmoid": (),
    "Softplus": (),
}
LAYERS = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}


def assert_agrees(op, activations, **attributes):
    rows, x = LAYERS[op][0] * 5, {"x": real(3, 2, 4)}
    weights = {"w": real(2, rows, 4) / 3, "r": real(2, rows, 5) / 3, "b": real(2, 2 * rows) / 3}
    attributes |= dict(activations=activations, hidden_size=5, direction="bidirectional")
    proto = model_of([node(op, "x w r b", "y h", **attributes)], x, weights, "y h")
    for backends in ((), "ref"):
        outputs = tenon.load(proto.SerializeToString(), backends, threads=1).run(x)
        for actual, expected in zip(outputs, peer_outputs(proto, x), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-4, 1e-5)


@pytest.mark.parametrize("first", range(len(FUNCTIONS)))
@pytest.mark.parametrize("op", ["GRU", "LSTM"])
def test_the_parameters_go_in_order_to_the_functions_that_take_them(op, first):
    names = (2 * list(FUNCTIONS))[first : first + 2 * LAYERS[op][1]]
    alphas = [value for name in names for value in FUNCTIONS[name][:1]]
    betas = [value for name in names for value in FUNCTIONS[name][1:]]
    assert_agrees(op, names, activation_alpha=alphas or None, activation_beta=betas or None)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_rnn(name):
    alphas, betas = (2 * list(FUNCTIONS[name][i : i + 1]) or None for i in (0, 1))
    assert_agrees("RNN", [name, name], activation_alpha=alphas, activation_beta=betas, clip=2.0)


def test_the_hard_sigmoid_of_keras_has_its_default_parameters():
    assert_agrees("LSTM", ["HardSigmoid", "Tanh", "Tanh"] * 2)
