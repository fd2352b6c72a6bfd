"""What a file holds besides its ops: signatures, symbolic sizes, late buffers, custom options."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from harness import BUILD, run_model, tenon

from .case import F32, case, const, given, out, rand, weights
from .generator import Op, Subgraph, describe, model_bytes, options, serialise
from .oracle import assert_agree, invoke, reference

ATTRIBUTES_PLUGIN = BUILD / "tests/plugins/tflite/libtenon-tflite-attributes.so"


def two_signatures():
    a, b, total, difference, product = rand(F32, 3), rand(F32, 3), out(), out(), out()
    first = Subgraph([Op("ADD", [a, b], [total], options("Add"))])
    ops = [
        Op("SUB", [a, b], [difference], options("Sub")),
        Op("MUL", [a, b], [product], options("Mul")),
    ]
    signatures = {
        "add": (0, {"a": a, "b": b}, {"total": total}),
        "both": (1, {"right": b, "left": a}, {"product": product, "difference": difference}),
    }
    second = Subgraph(ops, outputs=[difference, product])
    return model_bytes(first, second, signatures=signatures), a.data, b.data


def test_without_a_signature_the_first_subgraph_runs(saved, tmp_path):
    content, a, b = two_signatures()
    assert_agree(run_model(saved(content), [a, b], tmp_path), [a + b])


def test_a_signature_gives_the_subgraph_and_the_order_and_names_of_its_ends(saved, tmp_path):
    content, a, b = two_signatures()
    path = saved(content)
    assert_agree(run_model(path, [b, a], tmp_path, "--signature", "both"), [a * b, a - b])
    description = tenon("info", path, "--signature", "both").stdout
    assert all(name in description for name in ("right", "left", "product", "difference"))


def test_an_unknown_signature_is_answered_with_the_known_ones(saved):
    message = tenon("info", saved(two_signatures()[0]), "--signature", "nope", status=1).stderr
    assert 'no signature "nope"; it has "add", "both"' in message


@pytest.mark.parametrize("batch", [1, 4])
def test_shape_arithmetic_follows_a_symbolic_size(batch, saved, tmp_path):
    # Too large for the model to be specialised to its values.
    x = rand(F32, 1, 20, 30).but(signature=(-1, 20, 30))
    shape, first, target = out("int32"), out("int32"), out("int32")
    ops = [
        Op("SHAPE", [x], [shape], options("Shape", outType=2)),
        Op("SLICE", [shape, const([0]), const([1])], [first]),
        Op("CONCATENATION", [const([-1]), first], [target], options("Concatenation")),
        Op("RESHAPE", [x, target], [out()]),
    ]
    value = rand(F32, batch, 20, 30).data
    outputs = run_model(saved(model_bytes(Subgraph(ops))), [value], tmp_path)
    assert_agree(outputs, [value.reshape(600, batch)])


def test_weights_may_follow_the_flatbuffer_at_any_alignment(saved, tmp_path):
    inputs = [rand(F32, 2, 40), weights(F32, 9, 40), None]
    product = case("FULLY_CONNECTED", "", inputs, out(), options("FullyConnected"))
    model, offset = describe(*product.subgraphs), 4097
    stored = model.buffers[1]
    data, stored.data, stored.offset, stored.size = stored.data, None, offset, stored.data.size
    content = serialise(model).ljust(offset, b"\0") + data.tobytes()
    expected = inputs[0].data @ inputs[1].data.T
    assert_agree(run_model(saved(content), product.inputs, tmp_path), [expected])
    assert "truncated or damaged" in tenon("info", saved(content[:-1]), status=1).stderr


def test_dynamic_range_results_are_within_the_input_rounding_of_tflites(saved, tmp_path):
    x, kernel = rand(F32, 3, 64), weights("i8", 8, 64)
    product = case("FULLY_CONNECTED", "", [x, kernel, None], out(), options("FullyConnected"))
    content = model_bytes(*product.subgraphs)
    (expected,) = invoke(reference(content), product.inputs)
    (actual,) = run_model(saved(content), product.inputs, tmp_path)
    half_step = np.abs(x.data).max(1, keepdims=True) / 127 / 2
    assert (abs(actual - expected) <= half_step * np.abs(kernel.data * kernel.scale).sum(1)).all()


def show_attributes(packed):
    custom = case("ShowAttributes", "", [rand(F32, 2)], out("uint8"), bytes(packed))
    return model_bytes(*custom.subgraphs), custom.inputs


def every_kind_of_option():
    builder = flexbuffers.Builder()
    with builder.Map():
        builder.Int("a", -300)
        builder.UInt("b", 200)
        builder.Float("c", 0.1)
        builder.Bool("d", True)
        builder.String("e", "text")
        builder.Blob("f", b"blob")
        builder.VectorFromElements("g", [1, 2.5])
        builder.TypedVectorFromElements("h", [-1, 2**40])
        builder.FixedTypedVectorFromElements("i", [0.5, 1.5, 2.5])
        builder.IndirectInt("j", -7)
        builder.TypedVectorFromElements("k", [True, False])
    return builder.Finish()


@pytest.mark.parametrize(
    ("packed", "text"),
    [
        (
            every_kind_of_option(),
            "a=-300i b=200i c=0.1f d=1i e=text f=blob g=1f2.5f h=-1i1099511627776i "
            "i=0.5f1.5f2.5f j=-7i k=1i0i ",
        ),
        (b"a C struct", "custom_options=a C struct "),
    ],
    ids=["map", "raw"],
)
def test_a_plugins_op_gets_its_options_as_attributes(packed, text, saved, tmp_path):
    content, inputs = show_attributes(packed)
    (output,) = run_model(saved(content), inputs, tmp_path, "--plugin", ATTRIBUTES_PLUGIN)
    assert output.tobytes().rstrip(b"\0").decode() == text


def test_a_nested_option_is_refused_by_name(saved):
    path = saved(show_attributes(flexbuffers.Dumps({"inner": {"a": 1}}))[0])
    result = tenon("bench", path, "--plugin", ATTRIBUTES_PLUGIN, status=1)
    assert 'ShowAttributes: option "inner"' in result.stderr


def test_ops_whose_results_nothing_reads_may_have_any_type(saved, tmp_path):
    x, text, pairs, y = rand(F32, 4), out("string"), out("complex64"), out()
    ops = [
        Op("CAST", [x], [pairs]),
        Op("MUL", [pairs, pairs], [out("complex64")], options("Mul")),
        Op("CAST", [x], [text]),
        Op("RESHAPE", [text, const([2, 2])], [out("string")]),
        Op("NEG", [x], [y]),
    ]
    assert_agree(run_model(saved(model_bytes(Subgraph(ops))), [x.data], tmp_path), [-x.data])


def test_a_sum_of_halves_may_pass_their_range_on_the_way(saved, tmp_path):
    terms = [given([value], "float16") for value in (60000, 60000, -60000)]
    content = model_bytes(Subgraph([Op("ADD_N", terms, [out("float16")])]))
    assert_agree(run_model(saved(content), [x.data for x in terms], tmp_path), [terms[0].data])
