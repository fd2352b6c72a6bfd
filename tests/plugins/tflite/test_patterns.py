"""Norms, GELU and attention as the converters spell them out become one node."""

import json

import numpy as np
import pytest
from harness import run_model, tenon

from .case import F32, const, fixed, out, rand
from .generator import Op, Subgraph, model_bytes, options
from .oracle import assert_agree, invoke, reference


class Graph:
    def __init__(self):
        self.ops = []

    def __call__(self, name, *operands, settings=None):
        inputs = [const(x, F32) if isinstance(x, float) else x for x in operands]
        self.ops.append(Op(name, inputs, [out()], settings))
        return self.ops[-1].outputs[0]

    def reduce(self, name, x, keep_dims):
        return self(name, x, const([-1]), settings=options("Reducer", keepDims=keep_dims))

    def product(self, a, b, transposed=False):
        return self("BATCH_MATMUL", a, b, settings=options("BatchMatMul", adjY=transposed))


def keras_layer_norm(g):
    x = rand(F32, 2, 5, 12)
    mean = g.reduce("MEAN", x, True)
    variance = g.reduce("MEAN", g("SQUARED_DIFFERENCE", x, mean), True)
    factor = g("MUL", g("RSQRT", g("ADD", variance, 1e-3)), fixed(rand(F32, 12)))
    g("ADD", g("MUL", x, factor), g("SUB", fixed(rand(F32, 12)), g("MUL", mean, factor)))


def rms_norm_by_a_sum(g):
    x = rand(F32, 2, 5, 12)
    mean = g("MUL", g.reduce("SUM", g("SQUARE", x), False), 1 / 12)
    r = g("RSQRT", g("ADD", g("RESHAPE", mean, const([2, 5, 1])), 1e-6))
    g("MUL", g("MUL", x, r), fixed(rand(F32, 1, 1, 12)))


def gelu(g):
    x = rand(F32, 3, 12)
    inner = g("MUL", g("ADD", x, g("MUL", g("POW", x, 3.0), 0.044715)), 0.7978845608)
    g("MUL", g("MUL", x, 0.5), g("ADD", g("TANH", inner), 1.0))


def attention(g):
    q, k, v = (rand(F32, 3, length, 8, low=-1, high=1) for length in (5, 7, 7))
    scores = g("ADD", g("MUL", g.product(q, k, transposed=True), 0.35), rand(F32, 5, 7))
    g.product(g("SOFTMAX", scores, settings=options("Softmax", beta=1.0)), v)


@pytest.mark.parametrize(
    ("form", "composite"),
    [
        (keras_layer_norm, "layer_norm"),
        (rms_norm_by_a_sum, "rms_norm"),
        (gelu, "activation"),
        (attention, "attention"),
    ],
)
def test_a_form_becomes_one_node(form, composite, saved, tmp_path):
    graph = Graph()
    form(graph)
    subgraph = Subgraph(graph.ops)
    content = model_bytes(subgraph)
    inputs = [np.asarray(tensor.data) for tensor in subgraph.inputs]
    path = saved(content)
    assert_agree(run_model(path, inputs, tmp_path), invoke(reference(content), inputs))
    plan = json.loads(tenon("plan", path, "--json").stdout).values()
    assert [entry["op"] for entry in plan if entry["op"] != "reshape"] == [composite]
