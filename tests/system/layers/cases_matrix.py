"""Matrix products and attention, against NumPy."""

import itertools

import numpy as np

from .case import FLOATS, REALS, case, desc, given, holding, like, numbers, sample
from .cases_spatial import bias_for, product_steps, weights_for

EQUATIONS = {
    "ij,jk->ik": [(3, 4), (4, 5)],
    "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 2, 5)],
    "ii->i": [(4, 4)],
    "ii": [(4, 4)],
    "bA": [(2, 3)],
    "i,j": [(3,), (4,)],
    "ij->": [(3, 4)],
    ",i->i": [(), (3,)],
    "...ij,...jk": [(2, 1, 3, 4), (5, 4, 2)],
    "i...j,j->...i": [(2, 3, 4, 5), (5,)],
    "ij,jk,kl->li": [(2, 3), (3, 4), (4, 2)],
    "ij,ij->i": [(3, 1), (3, 4)],
    "ik,kj": [(2, 0), (0, 3)],
}


def matrix_products():
    for kind, flip_a, flip_b in itertools.product([*REALS, "i32", "i64"], (0, 1), (0, 1)):
        a = sample(kind, 2, 1, *((7, 3) if flip_a else (3, 7)))
        shape = (3, 5, 7) if flip_b else (3, 7, 5)
        b = weights_for(kind, *shape, axis=2 - flip_b) if a.quantized else sample(kind, *shape)
        left, right = numbers(a), numbers(b)
        y = holding(kind, (left.mT if flip_a else left) @ (right.mT if flip_b else right))
        settings = desc("matmul", transpose_a=flip_a, transpose_b=flip_b)
        label = f"{kind}-{flip_a}{flip_b}"
        yield case("batch_mat_mul", label, "MATMUL", [a, b], y, settings, product_steps(kind))
    for kind, result in (("qu8", np.int32), ("i8", np.int32), ("qi16", np.int64)):
        a, b = sample(kind, 3, 9), sample("qu8", 9, 4)
        y = (a.centred @ b.centred).astype(result)
        yield case("batch_mat_mul", f"accumulator-{kind}", "MATMUL", [a, b], y, desc("matmul"))
    inputs, zeros = [sample("f32", 2, 0), sample("f32", 0, 3)], np.zeros((2, 3), np.float32)
    yield case("batch_mat_mul", "empty", "MATMUL", inputs, zeros, desc("matmul"))
    # In f32 the first two terms would swallow the third.
    inputs = [given("f32", [[1e8, 1, -1e8]]), given("f32", [[1], [1], [1]])]
    yield case("batch_mat_mul", "in_double", "MATMUL", inputs, given("f32", [[1]]), desc("matmul"))


def fully_connected():
    for kind, shape in itertools.product(REALS, ((11,), (2, 3, 11))):
        x, weights = sample(kind, *shape), weights_for(kind, 6, 11)
        bias, steps = bias_for(kind, x, weights, 6), product_steps(kind)
        layer, label = "fully_connected", f"{kind}-rank{len(shape)}"
        y = x.real @ weights.real.T
        yield case(layer, label, "FULLY_CONNECTED", [x, weights], holding(kind, y), steps=steps)
        inputs, y = [x, weights, bias], holding(kind, np.maximum(y + bias.real, 0))
        clamp = (0, np.inf)
        yield case(layer, f"bias-{label}", "FULLY_CONNECTED", inputs, y, steps=steps, clamp=clamp)


def einsums():
    for (equation, shapes), kind in itertools.product(EQUATIONS.items(), ("f32", "f16", "i32")):
        inputs = [sample(kind, *shape) for shape in shapes]
        y = holding(kind, np.einsum(equation, *map(numbers, inputs)))
        settings = desc("einsum", equation=equation.encode())
        yield case("einsum", f"{equation}-{kind}", "EINSUM", inputs, y, settings)


def attend(q, k, v, mask, scale, softcap=0, causal=0, causal_offset=0, window=0):
    k, v = (np.repeat(each, q.shape[1] // each.shape[1], 1) for each in (k, v))
    scores = scale * q @ k.mT
    weights = np.exp((softcap * np.tanh(scores / softcap) if softcap else scores) + mask)
    if causal:
        weights = np.tril(weights, causal_offset)
    if window:
        weights = np.triu(weights, causal_offset - window + 1)
    totals = weights.sum(-1, keepdims=True)
    return weights @ v / np.where(totals == 0, 1, totals)


def attentions():
    variants = {
        "plain": {},
        "softcap": dict(softcap=2),
        "causal": dict(causal=1, causal_offset=2),
        "causal_blind_row": dict(causal=1, causal_offset=-1),
        "window": dict(causal=1, causal_offset=2, window=2),
        "mask": {},
    }
    for (variant, fields), kind, groups in itertools.product(variants.items(), FLOATS, (4, 2)):
        shapes = (2, 4, 3, 6), (2, groups, 5, 6), (2, groups, 5, 7)
        inputs = [sample(kind, *shape, low=-1, high=1.5) for shape in shapes]
        mask = like(inputs[0], [[0, -np.inf, 1, -2, 0], [-np.inf] * 5, [0.5] * 5])
        mask = mask if variant == "mask" else None
        y = attend(*(each.real for each in inputs), mask.real if mask else 0, 0.375, **fields)
        label, settings = f"{variant}-{kind}-{groups}", desc("attention", scale=0.375, **fields)
        yield case("attention", label, "ATTENTION", [*inputs, mask], holding(kind, y), settings)


def attentions_with_lengths():
    """The rows past a length hold NaN."""
    lengths, fields = [9, 0, 2, 5], dict(scale=0.375, causal=1, window=4)
    for kind, queries in itertools.product(FLOATS, (1, 7)):
        shapes = (4, 4, queries, 16), (4, 2, 9, 16), (4, 2, 9, 16)
        q, k, v = inputs = [sample(kind, *shape, low=-1, high=1.5) for shape in shapes]
        rows = []
        for i, n in enumerate(lengths):
            valid = q.real[i, None], k.real[i, None, :, :n], v.real[i, None, :, :n]
            rows.append(attend(*valid, 0, causal_offset=n - queries, **fields))
        stale = np.arange(9)[:, None] >= np.reshape(lengths, (4, 1, 1, 1))
        inputs[1:] = (like(x, np.where(stale, np.nan, x.real)) for x in (k, v))
        inputs += [None, None, given("i32", lengths)]
        y, settings = holding(kind, np.concatenate(rows)), desc("attention", **fields)
        yield case("attention", f"lengths-{kind}-{queries}", "ATTENTION", inputs, y, settings)


def cache_updates():
    for kind, starts in itertools.product(REALS, ([4, 0], [1])):
        cache, rows = sample(kind, 2, 3, 6, 5), sample(kind, 2, 3, 2, 5)
        y = np.array(cache.real)
        for i, start in enumerate(np.broadcast_to(starts, 2)):
            y[i, :, start : start + 2] = rows.real[i]
        inputs, settings = [cache, rows, given("i32", starts)], desc("axis", axis=2)
        label = f"{kind}-{len(starts)}"
        yield case("cache_update", label, "CACHE_UPDATE", inputs, like(cache, y), settings)


def rotary_embeddings():
    for kind in FLOATS:
        shapes = (2, 3, 4, 6), (4, 6), (2, 1, 4, 6)
        inputs = [sample(kind, *shape, low=-1, high=1) for shape in shapes]
        x, cosines, sines = (each.real for each in inputs)
        y = x * cosines + np.concatenate([-x[..., 3:], x[..., :3]], -1) * sines
        yield case("rotary", kind, "ROTARY", inputs, holding(kind, y))


def products_with_zero_points():
    for kind in ("u8", "i8"):
        a, b, zero = sample(kind, 2, 3, 21), sample("q" + kind, 21, 5), sample(kind)
        y = ((a.data.astype(np.int64) - zero.data) @ b.centred).astype(np.int32)
        yield case("matmul_integer", kind, "MATMUL_INTEGER", [a, b, zero], y)


def block_matrix(kind, bits, is_signed, has_zero_points):
    """The operands of 5 rows of 20 weights, in blocks of 8, and the weights."""
    fields = sample("u8", 5, 20).data & (2**bits - 1)
    packed = (fields.reshape(5, -1, 8 // bits) << np.arange(0, 8, bits)).sum(-1)
    half = 2 ** (bits - 1)
    codes = (fields.astype(int) ^ half) - half if is_signed else fields.astype(int)
    scales = sample(kind, 5, 3, low=-1 / half, high=1 / half)
    zero = given("i8" if is_signed else "u8", codes[:, :3]) if has_zero_points else None
    zeros = zero.data if zero else np.full((5, 3), 0 if is_signed else half)
    block = np.arange(20) // 8
    weights = (codes - zeros[:, block]) * scales.real[:, block]
    return [given("u8", packed), scales, zero], weights


def block_ops():
    forms = itertools.product(["f32", "f16", "bf16"], [2, 4, 8], [0, 1], [0, 1])
    for kind, bits, is_signed, has_zero_points in forms:
        operands, weights = block_matrix(kind, bits, is_signed, has_zero_points)
        label = f"{kind}-{bits}-{is_signed}-{has_zero_points}"
        settings = desc("blocks", bits=bits, block_size=8, depth=20, is_signed=is_signed)
        x, bias = sample(kind, 2, 3, 20), sample(kind, 5)
        y = holding(kind, x.real @ weights.T + bias.real)
        yield case("block_matmul", label, "BLOCK_MATMUL", [x, *operands, bias], y, settings)
        indices = given("i32", [[4, 0], [-2, 4]])
        y = holding(kind, weights[indices.data])
        yield case("block_gather", label, "BLOCK_GATHER", [indices, *operands], y, settings)


GENERATORS = [
    matrix_products,
    fully_connected,
    einsums,
    attentions,
    attentions_with_lengths,
    cache_updates,
    rotary_embeddings,
    products_with_zero_points,
    block_ops,
]
