"""Narrow encoders with seeded weights, node for node as PyTorch's default exporter writes them."""

from pathlib import Path

import numpy as np
import onnx
from language_models import Graph
from onnx import TensorProto, ValueInfoProto, helper


class Encoder(Graph):
    def __init__(self, heads: int = 2, head: int = 8, dtype: type = np.float32) -> None:
        super().__init__(dtype)
        self.head_count, self.head, self.width = heads, head, heads * head

    def linear(self, x: str, outputs: int = 0, inputs: int = 0) -> str:
        product = self.dense(x, outputs or self.width, inputs or self.width)
        return self.Add(product, self.rng.normal(size=outputs or self.width))

    def layer_norm(self, x: str) -> str:
        gamma, beta = self.rng.uniform(0.5, 1, (2, self.width))
        return self.LayerNormalization(x, gamma, beta, axis=-1, epsilon=1e-6)

    def feed_forward(self, x: str) -> str:
        return self.linear(self.Gelu(self.linear(x, 4 * self.width)), inputs=4 * self.width)

    def split_heads(self, x: str) -> str:
        return self.Transpose(self.Reshape(x, [0, 0, -1, self.head]), perm=[0, 2, 1, 3])

    def join_heads(self, x: str) -> str:
        return self.Reshape(self.Transpose(x, perm=[0, 2, 1, 3]), [0, 0, -1])

    def scaled_scores(self, q: str, turned_k: str) -> str:
        return self.MatMul(self.Mul(q, self.head**-0.25), self.Mul(turned_k, self.head**-0.25))

    def weigh(self, scores: str, mask: str, v: str) -> str:
        weights = self.Softmax(self.Add(scores, mask), axis=-1)
        return self.MatMul(self.Where(self.IsNaN(weights), 0.0, weights), v)

    def write(self, path: Path, inputs: list[ValueInfoProto], *outputs: str) -> Path:
        results = [helper.make_tensor_value_info(name, self.element, None) for name in outputs]
        opsets = [helper.make_opsetid("", 20)]
        graph = self.graph(inputs, results)
        onnx.save(helper.make_model(graph, ir_version=9, opset_imports=opsets), path)
        return path


def bert(
    path: Path, batch: int, tokens: int, layers: int, head: int = 8, dtype: type = np.float32
) -> Path:
    """transformers' BertModel, which takes "ids" and "mask"."""
    g = Encoder(head=head, dtype=dtype)
    positions = np.arange(tokens)[None]
    types = g.GatherElements(np.zeros((batch, 512), np.int64), positions.repeat(batch, 0), axis=1)
    words, kinds, places = (g.rng.normal(size=(count, g.width)) for count in (100, 2, 512))
    x = g.Add(g.Add(g.Gather(words, "ids"), g.Gather(kinds, types)), g.Gather(places, positions))
    x = g.layer_norm(x)
    each_key = np.stack(np.indices((batch, 1, 1, tokens))[::3], -1)
    is_seen = g.GatherND(g.Cast("mask", to=TensorProto.BOOL), each_key)
    is_seen = g.And(np.ones((1, 1, tokens, 1), bool), is_seen)
    mask = g.Where(is_seen, 0.0, np.finfo(dtype).min)
    for _ in range(layers):
        q, k, v = (g.split_heads(g.linear(x)) for _ in range(3))
        k = g.Transpose(g.Reshape(k, [-1, tokens, g.head]), perm=[0, 2, 1])
        k = g.Reshape(k, [batch, g.head_count, g.head, tokens])
        attended = g.join_heads(g.weigh(g.scaled_scores(q, k), mask, v))
        x = g.layer_norm(g.Add(g.linear(attended), x))
        x = g.layer_norm(g.Add(g.feed_forward(x), x))
    inputs = [g.declare(name, batch, tokens, element=TensorProto.INT64) for name in ("ids", "mask")]
    return g.write(path, inputs, x)


def multihead_attention(g: Encoder, x: str, batch: int, tokens: int) -> str:
    packed = g.linear(g.Transpose(x, perm=[1, 0, 2]), 3 * g.width)
    packed = g.Unsqueeze(g.Reshape(packed, [tokens, batch, 3, g.width]), [0])
    packed = g.Squeeze(g.Transpose(packed, perm=[3, 1, 2, 0, 4]), [-2])
    q, k, v = (
        g.Transpose(g.Reshape(g.Gather(packed, i), [tokens, -1, g.head]), perm=[1, 0, 2])
        for i in range(3)
    )
    q, v = (g.Reshape(each, [batch, -1, tokens, g.head]) for each in (q, v))
    k = g.Reshape(g.Transpose(k, perm=[0, 2, 1]), [batch, -1, g.head, tokens])
    y = g.MatMul(g.Softmax(g.scaled_scores(q, k), axis=-1), v)
    y = g.Reshape(g.Transpose(y, perm=[2, 0, 1, 3]), [-1, g.width])
    weights = g.rng.normal(0, g.width**-0.5, (g.width, g.width))
    y = g.Gemm(y, weights, g.rng.normal(size=g.width), transB=1)
    return g.Transpose(g.Reshape(y, [tokens, batch, g.width]), perm=[1, 0, 2])


def vision_transformer(path: Path, batch: int, tokens: int, layers: int) -> Path:
    """The encoder of torchvision's ViT, which takes the patches "x"."""
    g, x = Encoder(), "x"
    for _ in range(layers):
        x = g.Add(multihead_attention(g, g.layer_norm(x), batch, tokens), x)
        x = g.Add(x, g.feed_forward(g.layer_norm(x)))
    return g.write(path, [g.declare("x", batch, tokens, g.width)], g.layer_norm(x))
