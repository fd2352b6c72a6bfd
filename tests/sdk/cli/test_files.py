"""Input files as users save them. An identity model shows what was read."""

import json

import ml_dtypes
import numpy as np
import pytest
from harness import HOST_BACKEND, corpus, tenon
from onnx import TensorProto, helper, numpy_helper

from .support import assert_same, identity, read, refusal, refused, save_array, subtraction

TYPES = ["float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]
TYPES += ["float64", "uint16", "uint32", "uint64"]


def sample(dtype, shape=(2, 3, 4)):
    return np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
def test_npy_of_each_type_in_either_byte_and_axis_order(dtype, tmp_path):
    x = sample(dtype)
    swapped = x.astype(x.dtype.newbyteorder(">"))
    for stored in (x, swapped, np.asfortranarray(x), np.asfortranarray(swapped)):
        assert_same(read(save_array(tmp_path / "x.npy", stored), x.shape, dtype), x)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (5,), (1, 2, 1, 2, 1, 2, 1, 2)])
def test_npy_of_any_rank(shape, tmp_path):
    x = sample("float32", shape)
    assert_same(read(save_array(tmp_path / "x.npy", x), shape), x)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_of_each_version_under_any_name(version, tmp_path):
    x = sample("float32")
    with open(tmp_path / "x.data", "wb") as file:
        np.lib.format.write_array(file, x, version)
    assert_same(read(tmp_path / "x.data", x.shape), x)


def test_bf16_is_read_as_void_or_as_its_bits_and_written_as_void(tmp_path):
    x = sample(ml_dtypes.bfloat16)
    for stored in (x, x.view(np.uint16)):
        y = read(save_array(tmp_path / "x.npy", stored), x.shape, x.dtype)
        assert y.dtype == "V2"
        assert y.tobytes() == x.tobytes()


@pytest.mark.parametrize(
    ("stored", "wanted", "words"),
    [
        (">f8", "float32", "f64 to f32"),
        ("float64", "float16", "f64 to f16"),
        ("int64", "int32", "i64 to i32"),
        ("int64", "int8", "i64 to i8"),
        ("int64", "float32", "i64 to f32"),
        ("float64", "int16", "f64 to i16"),
        ("int32", "int64", "i32 to i64"),
        ("int8", "int64", "i8 to i64"),
        ("float16", "int32", "f16 to i32"),
        ("float32", "float64", "f32 to f64"),
    ],
)
def test_other_types_are_converted_with_a_notice(stored, wanted, words, tmp_path):
    path = save_array(tmp_path / "x.npy", sample(stored))
    result = tenon("run", identity(tmp_path, [2, 3, 4], wanted), "-i", path, "-o", tmp_path)
    assert words in result.stderr
    assert_same(np.load(tmp_path / "output_0.npy"), sample(wanted))


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        (np.int64([0, 2**31]), "int32"),
        (np.int64([0, -1]), "uint8"),
        (np.uint64([0, 2**63]), "int64"),
        (np.int32([0, -1]), "uint64"),
        (np.int8([127, -1]), "uint8"),
        (np.uint32([65535, 65536]), "uint16"),
        (np.float32([2**63, 2**64]), "uint64"),
        (np.float16([1, -np.inf]), "int32"),
        (np.int64([2**53, 2**53 + 1]), "float64"),
        (np.int64([1, 2]), "bool"),
        (np.int64([2**24, 2**24 + 1]), "float32"),
        (np.int64([-(2**63) + 2**39, 2**63 - 1]), "float32"),
        (np.float64([np.inf, 1e39]), "float32"),
        (np.float64([65504, 65520]), "float16"),
        (np.float64([1, 1.5]), "int32"),
        (np.float64([0, np.nan]), "int32"),
        (np.float64([-(2**63), 2**63]), "int64"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(array, wanted, tmp_path):
    assert "element 1 " in refused(save_array(tmp_path / "x.npy", array), [2], wanted)


def test_a_mask_of_i64_becomes_bool(tmp_path):
    path = save_array(tmp_path / "x.npy", np.int64([0, 1, 1]))
    assert_same(read(path, [3], "bool"), np.array([False, True, True]))


def test_bytes_are_not_guessed_to_be_pixels_or_numbers_for_a_float_input(tmp_path):
    line = refused(save_array(tmp_path / "x.npy", np.uint8([1, 2])), [2])
    assert "needs 2 f32" in line and "holds 2 u8" in line


def test_the_range_of_an_output_is_that_of_its_own_type(tmp_path):
    for x in (np.uint64([1, 2**63]), np.float64([-1e-300, 1e300])):
        path = save_array(tmp_path / "x.npy", x)
        result = tenon("run", identity(tmp_path, [2], x.dtype), "-i", path, "--json")
        (output,) = json.loads(result.stdout)["outputs"]
        assert [output["min"], output["max"]] == pytest.approx(x.tolist(), rel=1e-8, abs=0)


def test_f64_is_not_guessed_to_be_real_or_raw_for_a_quantized_input(tmp_path):
    path = save_array(tmp_path / "x.npy", np.zeros((1, 32, 32, 3)))
    line = refusal("run", corpus() / "models" / "resnet8_int8.tflite", "-i", path)
    assert "x32x32x3 i8" in line and "holds 1x32x32x3 f64" in line


def test_a_damaged_npy_is_refused(tmp_path):
    path = save_array(tmp_path / "x.npy", np.float32([1, 2]))
    whole = path.read_bytes()
    for data, words in [
        (whole[:-1], "truncated"),
        (whole[:40], "truncated"),
        (whole[:7], "truncated"),
        (b"1, 2\n", "not a .npy file"),
        (whole[:6] + b"\4" + whole[7:], "version 4"),
        (whole.replace(b"<f4", b"<c8"), "'<c8'"),
        (whole.replace(b"descr", b"dxscr"), "damaged"),
        (whole.replace(b"(2,)", b"(-2)"), "damaged shape"),
        (whole.replace(b"(2,), }" + b" " * 20, b"(4611686018427387904,4,), }"), "truncated"),
    ]:
        path.write_bytes(data)
        assert words in refused(path, [2])


@pytest.mark.parametrize("dtype", [*TYPES, ml_dtypes.bfloat16])
def test_pb_with_raw_data_or_typed_fields(dtype, tmp_path):
    x = sample(dtype)
    typed = helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape, x)
    assert not typed.raw_data
    for tensor in (numpy_helper.from_array(x), typed):
        (tmp_path / "x.pb").write_bytes(tensor.SerializeToString())
        assert read(tmp_path / "x.pb", x.shape, dtype).tobytes() == x.tobytes()


def test_a_damaged_pb_is_refused(tmp_path):
    def floats(**fields):
        return TensorProto(data_type=TensorProto.FLOAT, **fields).SerializeToString()

    for data, words in [
        (floats(dims=[2], raw_data=bytes(8))[:-1], "truncated"),
        (b"", "not an ONNX tensor"),
        (floats(dims=[2], float_data=[1]), "as many elements"),
        (floats(dims=[2], float_data=[1, 2, 3]), "as many elements"),
        (floats(dims=[2], raw_data=bytes(12)), "as many elements"),
        (floats(dims=[2**40]), "as many elements"),
        (floats(dims=[-2]), "as many elements"),
        (helper.make_tensor("x", TensorProto.STRING, [1], [b"a"]).SerializeToString(), "type 8"),
    ]:
        (tmp_path / "x.pb").write_bytes(data)
        assert words in refused(tmp_path / "x.pb", [2])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_plan_pins_its_nodes_however_an_editor_saved_it(encoding, newline, tmp_path):
    model = subtraction(tmp_path)
    plan = json.loads(tenon("plan", model, "--json", "--backend", "ref").stdout)
    path = tmp_path / "édité 2.json"
    path.write_text(json.dumps(plan, indent=2), encoding, newline=newline)
    pinned = tenon("plan", model, "--json", "--backend", HOST_BACKEND, "--plan", path)
    assert [entry["dispatch"] for entry in json.loads(pinned.stdout).values()] == ["ref"]


def test_text_in_another_encoding_is_named(tmp_path):
    model = identity(tmp_path, [2])
    path = tmp_path / "text"
    path.write_text("{}", "utf-16")
    assert "Save it as UTF-8" in refusal("plan", model, "--plan", path)
    path.write_text("café\nthé\n", "cp1252")
    x = save_array(tmp_path / "x.npy", np.float32([1, 2]))
    assert "is not UTF-8" in tenon("run", model, "-i", x, "--labels", path).stderr
