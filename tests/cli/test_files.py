"""Input files as users save them. An identity model shows what was read."""

import json

import ml_dtypes
import numpy as np
import pytest
from cli.support import identity, refusal, save_array, save_png, save_wave, subtraction
from harness import HOST_BACKEND, corpus, run_model, tenon
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

TYPES = ["float32", "float16", "int64", "int32", "int16", "int8", "uint8", "bool"]
TYPES += ["float64", "uint16", "uint32", "uint64"]
RGB = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)


def read(path, shape, dtype=np.float32, *options):
    (y,) = run_model(identity(path.parent, shape, dtype), [path], path.parent, *options)
    return y


def refused(path, shape, dtype=np.float32):
    line = refusal("run", identity(path.parent, shape, dtype), "-i", path)
    assert path.name in line
    return line


def sample(dtype, shape=(2, 3, 4)):
    return np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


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


def save_picture(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


@pytest.mark.parametrize(
    ("shape", "dtype", "expected"),
    [
        ([1, 6, 5, 3], np.float32, RGB[None] / 127.5 - 1),
        ([1, 3, 6, 5], np.float32, RGB.transpose(2, 0, 1)[None] / 255),
        (["n", 3, "h", "w"], np.float32, RGB.transpose(2, 0, 1)[None] / 255),
        ([6, 5, 3], np.uint8, RGB),
        ([6, 5, 3], np.int8, RGB.astype(int) - 128),
    ],
)
def test_a_picture_takes_the_layout_and_range_of_the_input(shape, dtype, expected, tmp_path):
    y = read(save_picture(tmp_path / "x.png", RGB), shape, dtype)
    assert y.shape == expected.shape
    np.testing.assert_allclose(y, expected, atol=1e-6)


def test_mean_and_std_apply_to_each_channel(tmp_path):
    path = save_picture(tmp_path / "x.bmp", RGB)
    y = read(path, [6, 5, 3], np.float32, "--mean", "10,20,30", "--std", "2")
    np.testing.assert_allclose(y, (RGB - np.float32([10, 20, 30])) / 2, atol=1e-5)


def test_grey_rgba_and_16_bit_pictures(tmp_path):
    path = tmp_path / "x.png"
    grey = RGB[..., 0]
    assert_same(read(save_picture(path, grey), [6, 5, 3], np.uint8), np.dstack([grey] * 3))
    assert_same(read(save_picture(path, np.dstack([RGB, grey])), [6, 5, 3], np.uint8), RGB)
    luma = read(save_picture(path, RGB), [1, 6, 5], np.uint8)[0]
    np.testing.assert_allclose(luma, RGB @ [0.299, 0.587, 0.114], atol=2)
    deep = np.random.default_rng(0).integers(0, 2**16, (6, 5), np.uint16)
    np.testing.assert_allclose(read(save_picture(path, deep), [6, 5]), deep / 65535, atol=1e-6)


@pytest.mark.parametrize("mode", ["1", "LA", "P", "CMYK"])
def test_other_picture_modes_give_their_colours(mode, tmp_path):
    picture = Image.fromarray(RGB).convert(mode)
    path = tmp_path / ("x.jpg" if mode == "CMYK" else "x.png")
    picture.save(path, quality=100, progressive=True)
    expected = np.asarray(picture.convert("RGB"))
    np.testing.assert_allclose(read(path, RGB.shape, np.uint8), expected, atol=2 * (mode == "CMYK"))


@pytest.mark.parametrize(("channels", "colour_type"), [(3, 2), (4, 6)])
def test_16_bit_colour_keeps_all_its_bits(channels, colour_type, tmp_path):
    deep = np.random.default_rng(0).integers(0, 2**16, (6, 5, channels)).astype(">u2")
    rows = b"".join(b"\0" + row.tobytes() for row in deep)
    path = save_png(tmp_path / "x.png", (5, 6), 16, colour_type, rows)
    np.testing.assert_allclose(read(path, [6, 5, 3]), deep[..., :3] / 32767.5 - 1, atol=1e-6)


def test_a_picture_is_resized_whole(tmp_path):
    def ramps(height, width):
        rows, columns = np.mgrid[:height, :width] + 0.5
        return np.dstack([rows / height, columns / width, np.ones_like(rows) / 2]) * 255

    path = save_picture(tmp_path / "x.png", ramps(90, 200).round().astype(np.uint8))
    y = read(path, ["h", "w", 3], np.uint8, "--shape", "x=30x20x3")
    np.testing.assert_allclose(y, ramps(30, 20), atol=2)


def test_a_picture_that_cannot_be_used_is_refused(tmp_path):
    path = save_picture(tmp_path / "x.png", RGB)
    for shape in ([30], [1, 30], [2, 6, 5, 3]):
        assert "not the shape of one picture" in refused(path, shape)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "gif"])
def test_each_picture_format_is_read_whole_and_refused_truncated(suffix, tmp_path):
    pixels = np.dstack([np.add.outer(np.arange(64), np.arange(64)).astype(np.uint8)] * 3)
    path = save_picture(tmp_path / f"x.{suffix}", pixels)
    np.testing.assert_allclose(read(path, pixels.shape, np.uint8), pixels, atol=4)
    path.write_bytes(path.read_bytes()[:-40])
    assert "truncated" in refused(path, pixels.shape)


def test_a_scaled_picture_is_quantized_as_the_input_is(tmp_path):
    # This model's input has the scale 1 and the zero point -128.
    model = corpus() / "models" / "resnet8_int8.tflite"
    halves = np.random.default_rng(0).integers(0, 100, (32, 32, 3))
    path = save_picture(tmp_path / "x.png", (halves * 2 + 10).astype(np.uint8))
    (y,) = run_model(model, [path], tmp_path, "--mean", 10, "--std", 2)
    (expected,) = run_model(model, [(halves[None] - 128).astype(np.int8)], tmp_path)
    (unscaled,) = run_model(model, [path], tmp_path)
    assert_same(y, expected)
    assert (y != unscaled).any()


def tone(rate, hz=440):
    return 0.5 * np.sin(2 * np.pi * hz * np.arange(rate // 4) / rate)


def test_audio_is_padded_cut_or_taken_whole(tmp_path):
    path = tmp_path / "x.wav"
    stored = save_wave(path, tone(16000), 16000).astype(np.float32)
    assert_same(read(path, ["batch", "time"]), stored[None])
    assert_same(read(path, [1, 5000, 1])[0, :, 0], np.pad(stored, (0, 1000)))
    assert_same(read(path, [1600]), stored[:1600])
    assert "only the first 0.1 s" in tenon("run", identity(tmp_path, [1600]), "-i", path).stderr


@pytest.mark.parametrize("rate", [16000, 8000])
def test_stereo_audio_is_mixed_and_resampled(rate, tmp_path):
    # The right channel is above the new Nyquist frequency, so it must vanish without an alias.
    save_wave(tmp_path / "x.wav", np.stack([tone(44100), tone(44100, 12000)], axis=1), 44100)
    y = read(tmp_path / "x.wav", [rate // 4], np.float32, "--sample-rate", rate)
    np.testing.assert_allclose(y[200:-200], tone(rate)[200:-200] / 2, atol=1e-4)


def test_audio_that_cannot_be_used_is_refused(tmp_path):
    path = tmp_path / "x.wav"
    save_wave(path, tone(16000), 16000)
    assert "not one row of samples" in refused(path, [49, 10])
    path.write_bytes(path.read_bytes()[:30])
    assert "as audio" in refused(path, [100])
    save_wave(path, [], 16000)
    assert "no samples" in refused(path, [100])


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


def test_pictures_and_audio_under_names_with_spaces_and_accents(tmp_path):
    directory = tmp_path / "mes données"
    directory.mkdir()
    assert_same(read(save_picture(directory / "été 1.PNG", RGB), RGB.shape, np.uint8), RGB)
    stored = save_wave(directory / "voix 名.wav", tone(16000), 16000).astype(np.float32)
    assert_same(read(directory / "voix 名.wav", ["time"]), stored)
