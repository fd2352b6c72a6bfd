"""Where a picture's scaling comes from: options, the model's metadata, or a file beside it."""

import json

import flatbuffers
import numpy as np
import onnx
import pytest
from harness import corpus, run_model, tenon
from PIL import Image

from ...plugins.tflite.generator import Op, Subgraph, Tensor, describe, serialise, table
from .support import RGB, assert_same, identity, read, refusal, refused, save_picture, save_wave

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
IMAGENET = (RGB / 255 - MEAN) / STD
CONFIG = {"do_normalize": True, "image_mean": MEAN, "image_std": STD}


@pytest.fixture
def picture(tmp_path):
    return save_picture(tmp_path / "x.png", RGB)


def assert_close(actual, expected, atol=1e-4):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, atol=atol)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--pixels 0..1", RGB / 255),
        ("--pixels -1..1", RGB / 127.5 - 1),
        ("--pixels 0..255", RGB),
        ("--pixels imagenet", IMAGENET),
        ("--pixels imagenet --bgr", IMAGENET[..., ::-1]),
        ("--mean 10,20,30 --std 2", (RGB - np.float32([10, 20, 30])) / 2),
        ("--bgr --mean 104,117,123", RGB[..., ::-1] - np.float32([104, 117, 123])),
        ("--pixels 0..1 --mean 0.5 --std 0.25", (RGB / 255 - 0.5) / 0.25),
        ("--pixels 0..255 --std 0.5", RGB * 2.0),
    ],
)
def test_options_scale_the_picture(options, expected, picture):
    assert_close(read(picture, RGB.shape, np.float32, *options.split()), expected)
    planar = read(picture, [3, 6, 5], np.float32, *options.split())
    assert_close(planar, expected.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--mean 0.5 --std 0.5", "--pixels 0..1 --mean 0.5 --std 0.5"),
        ("--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", "--pixels 0..1 --mean 0.485,"),
        ("--mean 0.5", "--pixels 0..1"),
        ("--std 0.3081", "--pixels 0..1"),
        ("--pixels 0..255 --mean 0.5 --std 0.5", "--pixels 0..1"),
        ("--mean 0.5 --std 255", "Multiply it by 255"),
        ("--mean 127.5 --std 0.0078125", "--std 128"),
        ("--pixels imagenet --mean 0.5", "one or the other"),
        ("--pixels 0..1 --mean 127.5", "one or the other"),
        ("--pixels 0-1", "0..1, -1..1, 0..255 or imagenet"),
    ],
)
def test_numbers_that_are_meant_for_another_scale_are_refused(options, advice):
    assert advice in refusal("run", "demo", *options.split(), status=2)


@pytest.mark.parametrize(("shape", "dtype"), [([6, 5, 3], np.float32), ([1, 6, 5], np.float16)])
def test_the_scaling_is_not_guessed_for_a_result(shape, dtype, picture):
    for options in ((), ("--bgr",)):
        line = refused(picture, shape, dtype, *options)
        assert all(word in line for word in ("--pixels", "0..1", "-1..1", "imagenet", "--bgr"))
    model = identity(picture.parent, shape, dtype)
    assert "--pixels" in refusal("bench", model, "-i", picture, "-o", picture.parent / "out")
    assert "from 0 to 1" in tenon("bench", model, "-i", picture, "--runs", 1).stderr
    assert "from 0 to 1" in tenon("plan", model, "-i", picture).stderr


def test_a_scaling_that_the_input_cannot_hold_is_refused(picture):
    assert "holds 0 to 255" in refused(picture, RGB.shape, np.uint8, "--pixels", "0..1")
    assert "holds -128 to 127" in refused(picture, RGB.shape, np.int8, "--pixels", "0..255")
    assert_same(read(picture, RGB.shape, np.uint8, "--bgr"), RGB[..., ::-1])


def flat_table(builder, fields):
    """Fields by number: a byte, a list of floats or of tables, a table, or a tuple of one uint."""
    offsets = {}
    for number, value in fields.items():
        if isinstance(value, dict):
            offsets[number] = flat_table(builder, value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            tables = [flat_table(builder, item) for item in value]
            builder.StartVector(4, len(tables), 4)
            for item in reversed(tables):
                builder.PrependUOffsetTRelative(item)
            offsets[number] = builder.EndVector()
        elif isinstance(value, list):
            offsets[number] = builder.CreateNumpyVector(np.float32(value))
    builder.StartObject(max(fields, default=0) + 1)
    for number, value in fields.items():
        if number in offsets:
            builder.PrependUOffsetTRelativeSlot(number, offsets[number], 0)
        elif isinstance(value, tuple):
            builder.PrependUint32Slot(number, value[0], 0)
        else:
            builder.PrependUint8Slot(number, value, 0)
    return builder.EndObject()


def image_metadata(mean, std, colour_space=1):
    return {3: {0: 2, 1: {0: colour_space}}, 4: [{0: 1, 1: {0: mean, 1: std}}]}


def tflite(directory, inputs, metadata=None, signatures=None, damage=bytes):
    """A model whose outputs are its inputs, with a TensorMetadata table for each."""
    ops = []
    for tensor in inputs:
        shape = Tensor("int32", (len(tensor.shape),), np.int32(tensor.shape), "constant")
        ops.append(Op("RESHAPE", [tensor, shape], [tensor.but(role="computed")]))
    outputs = [op.outputs[0] for op in ops]
    if signatures:
        signatures = {"s": (0, signatures, {f"y{i}": y for i, y in enumerate(outputs)})}
    model = describe(Subgraph(ops, outputs=outputs), signatures=signatures)
    if metadata:
        builder = flatbuffers.Builder()
        builder.Finish(flat_table(builder, {3: [{2: metadata}]}), file_identifier=b"M001")
        data = np.frombuffer(damage(builder.Output()), np.uint8)
        model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=len(model.buffers))]
        model.buffers.append(table("Buffer", data=data))
    (directory / "model.tflite").write_bytes(serialise(model))
    return directory / "model.tflite"


def image_input(dtype="float32", **fields):
    return Tensor(dtype, RGB.shape, role="input", **fields)


IMAGENET_METADATA = image_metadata([255 * m for m in MEAN], [255 * s for s in STD])


def test_tflite_metadata_scales_the_picture_unless_an_option_does(picture):
    model = tflite(picture.parent, [image_input()], [IMAGENET_METADATA])
    for options, expected in [
        ("", IMAGENET),
        ("--bgr", IMAGENET[..., ::-1]),
        ("--pixels 0..1", RGB / 255),
        ("--std 2", RGB / 2),
    ]:
        assert_close(run_model(model, [picture], picture.parent, *options.split())[0], expected)


def test_tflite_metadata_follows_its_input_into_a_signature(picture):
    a, b = image_input(), image_input()
    metadata = [image_metadata([0], [255], colour_space=2), IMAGENET_METADATA]
    model = tflite(picture.parent, [a, b], metadata, {"second": b, "first": a})
    first, second = run_model(model, [picture] * 2, picture.parent, "--signature", "s")
    grey = np.asarray(Image.fromarray(RGB).convert("L").convert("RGB"))
    assert_close(first, grey / 255, atol=1 / 255)
    assert_close(second, IMAGENET)


def test_damaged_tflite_metadata_counts_as_none(picture):
    model = tflite(picture.parent, [image_input()], [IMAGENET_METADATA], damage=lambda b: b[:-9])
    assert "--pixels" in refusal("run", model, "-i", picture)
    assert_close(run_model(model, [picture], picture.parent, "--pixels", "0..1")[0], RGB / 255)


def test_tflite_metadata_gives_the_sample_rate(tmp_path):
    stored = save_wave(tmp_path / "x.wav", np.linspace(-1, 1, 400), 8000)
    model = tflite(
        tmp_path, [Tensor("float32", (400,), role="input")], [{3: {0: 4, 1: {0: (8000,)}}}]
    )
    assert_close(run_model(model, [tmp_path / "x.wav"], tmp_path)[0], stored)


@pytest.mark.parametrize(
    ("dtype", "scale", "zero_point", "metadata", "expected"),
    [
        ("uint8", 1 / 128, 128, None, RGB),
        ("uint8", 1 / 128, 128, image_metadata([127.5], [127.5]), RGB),
        ("uint8", None, 0, IMAGENET_METADATA, RGB),
        ("int8", 1 / 255, -128, None, RGB - 128.0),
        ("int8", 0.0187, -14, IMAGENET_METADATA, np.round(IMAGENET / 0.0187) - 14),
        ("int8", 0.0187, -14, None, None),
        ("int16", 2**-13, 0, IMAGENET_METADATA, np.round(IMAGENET * 2**13)),
        ("int16", 2**-15, 0, None, None),
    ],
)
def test_quantized_inputs(dtype, scale, zero_point, metadata, expected, picture):
    x = image_input(dtype, scale=scale, zero_point=zero_point)
    model = tflite(picture.parent, [x], metadata and [metadata])
    if expected is None:
        assert "--pixels" in refusal("run", model, "-i", picture)
    else:
        assert_same(run_model(model, [picture], picture.parent)[0], expected.astype(dtype))


def test_an_option_is_quantized_as_the_input_is(picture):
    model = tflite(picture.parent, [image_input("int8", scale=0.0187, zero_point=-14)])
    (y,) = run_model(model, [picture], picture.parent, "--pixels", "imagenet")
    assert_same(y, (np.round(IMAGENET / 0.0187) - 14).astype(np.int8))
    assert "Change or leave out" in refusal("run", model, "-i", picture, "--pixels", "0..255")


def test_onnx_image_properties_scale_the_picture(picture):
    path = identity(picture.parent, RGB.shape)
    model = onnx.load(path)
    properties = {"Image.BitmapPixelFormat": "bgr8", "Image.NominalPixelRange": "Normalized_1_1"}
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, path)
    assert_close(run_model(path, [picture], picture.parent)[0], RGB[..., ::-1] / 127.5 - 1)


def test_info_shows_the_metadata_of_a_real_model():
    model = corpus() / "models" / "mobilenet_v2_224_uint8.tflite"
    entries = json.loads(tenon("info", model, "--json").stdout)["metadata"]
    stated = {entry["key"]: entry["value"] for entry in entries if entry["input"] == 0}
    assert stated == {"mean": [127.5], "std": [127.5], "colours": "RGB"}
    assert "input 0 mean: 127.5\n" in tenon("info", model).stdout


def save_config(directory, config):
    (directory / "preprocessor_config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (CONFIG, IMAGENET),
        ({"image_mean": 0.5, "image_std": [0.25], "size": None}, (RGB / 255 - 0.5) / 0.25),
        (CONFIG | {"do_normalize": False}, RGB / 255),
        (CONFIG | {"do_rescale": False}, (RGB - np.float32(MEAN)) / STD),
        ({"do_rescale": False, "do_normalize": False}, RGB),
        ({"rescale_factor": 1 / 127.5, "rescale_offset": True}, RGB / 127.5 - 1),
        (CONFIG | {"include_top": True}, IMAGENET / STD),
        ({"do_rescale": True, "do_flip_channel_order": True}, RGB[..., ::-1] / 255),
        (
            {"image_processor_type": "MobileViTImageProcessor", "image_mean": 0.5},
            RGB[..., ::-1] / 255,
        ),
    ],
)
def test_a_config_beside_the_model_scales_the_picture(config, expected, picture):
    save_config(picture.parent, config)
    assert_close(read(picture, RGB.shape), expected, atol=2e-4)


@pytest.mark.parametrize(
    "config", [{}, {"do_normalize": True}, {"sampling_rate": 16000, "do_normalize": False}]
)
def test_a_config_that_states_no_scaling_gives_none(config, picture):
    save_config(picture.parent, config)
    assert "--pixels" in refused(picture, RGB.shape)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(CONFIG)[:-9], "line 1"),
        (json.dumps(CONFIG | {"image_std": [1, 0, 1]}), '"image_std"'),
        (json.dumps(CONFIG | {"image_mean": [1, 2]}), '"image_mean"'),
        (json.dumps(CONFIG | {"do_rescale": "no"}), '"do_rescale"'),
        (json.dumps(CONFIG | {"size": {"height": 8}}), '"size"'),
    ],
)
def test_a_damaged_config_is_named_unless_an_option_replaces_it(text, words, picture):
    (picture.parent / "preprocessor_config.json").write_text(text)
    line = refusal("run", identity(picture.parent, RGB.shape), "-i", picture)
    assert "preprocessor_config.json" in line and words in line
    assert_close(read(picture, RGB.shape, np.float32, "--pixels", "0..1"), RGB / 255)


def test_the_config_is_found_in_a_hub_cache_and_through_a_link_to_it(picture):
    root = picture.parent
    blobs, snapshot = root / "blobs", root / "snapshots" / "0a1b"
    (snapshot / "onnx").mkdir(parents=True)
    blobs.mkdir()
    identity(blobs, RGB.shape).rename(blobs / "11")
    (blobs / "22").write_text(json.dumps(CONFIG), "utf-8-sig")
    (snapshot / "onnx" / "model.onnx").symlink_to("../../../blobs/11")
    (snapshot / "preprocessor_config.json").symlink_to("../../blobs/22")
    (root / "mine.onnx").symlink_to(snapshot / "onnx" / "model.onnx")
    for model, folder in [("mine.onnx", root), ("model.onnx", snapshot / "onnx")]:
        tenon("run", model, "-i", picture, "-o", root / "out", cwd=folder)
        assert_close(np.load(root / "out" / "output_0.npy"), IMAGENET)


@pytest.mark.parametrize(
    ("config", "resized", "box"),
    [
        ({"size": 20}, (20, 20), None),
        ({"size": {"height": 20, "width": 30}, "resample": 0}, (30, 20), None),
        ({"size": {"shortest_edge": 21}, "resample": 1}, (36, 21), None),
        ({"size": {"shortest_edge": 40, "longest_edge": 50}}, (50, 29), None),
        ({"size": 32, "crop_size": 28, "do_center_crop": True}, (55, 32), (13, 2, 41, 30)),
        ({"size": 32, "crop_size": 28, "image_processor_type": "DeiT"}, (32, 32), (2, 2, 30, 30)),
        ({"size": 28, "crop_size": 28, "image_processor_type": "Levit"}, (55, 32), (13, 2, 41, 30)),
        ({"size": 28, "crop_pct": 0.875, "resample": 3}, (55, 32), (13, 2, 41, 30)),
        ({"size": 9, "do_resize": False, "crop_size": [70, 20]}, (104, 60), (42, -5, 62, 65)),
    ],
)
def test_a_config_resizes_and_crops_as_pillow_does(config, resized, box, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 104, 3), np.uint8)
    save_config(tmp_path, config | {"do_rescale": False})
    expected = Image.fromarray(pixels).resize(resized, config.get("resample", 2)).crop(box)
    y = read(save_picture(tmp_path / "x.png", pixels), ["n", "c", "h", "w"])
    assert_close(y[0].transpose(1, 2, 0), expected, atol=1.2)


@pytest.mark.parametrize(
    ("config", "shape"),
    [
        ({"size": {"longest_edge": 12}, "pad_size": {"height": 12, "width": 12}}, ["h", "w", 3]),
        ({"size": {"longest_edge": 12}, "image_processor_type": "SamImageProcessor"}, [12, 12, 3]),
        (
            {"size": {"max_height": 12, "max_width": 12}, "image_processor_type": "RTDetr"},
            [12, 12, 3],
        ),
    ],
)
def test_a_config_pads_the_scaled_picture_with_zeros(config, shape, picture):
    save_config(picture.parent, CONFIG | {"do_pad": True} | config)
    resized = np.asarray(Image.fromarray(RGB).resize((10, 12), Image.BILINEAR))
    expected = np.pad((resized / 255 - MEAN) / STD, [(0, 0), (0, 2), (0, 0)])
    assert_close(read(picture, shape), expected, atol=0.02)


def test_a_picture_is_not_stretched_for_a_border_of_an_unknown_kind(picture):
    config = {"do_pad": True, "image_processor_type": "Owlv2ImageProcessor"}
    save_config(picture.parent, CONFIG | config)
    assert "do_pad" in refusal("run", identity(picture.parent, [8, 8, 3]), "-i", picture)
    assert_close(read(picture, [6, 5, 3]), IMAGENET)


def test_a_config_cannot_ask_for_a_huge_picture(picture):
    save_config(picture.parent, CONFIG | {"size": 60000})
    assert "60000x60000" in refusal("run", identity(picture.parent, ["h", "w", 3]), "-i", picture)


def test_resnet8_calls_the_cat_a_cat(tmp_path):
    model, cat = corpus() / "models" / "resnet8_fp32.tflite", corpus() / "inputs" / "chelsea.png"
    assert "--pixels" in refusal("run", model, "-i", cat)
    assert run_model(model, [cat], tmp_path, "--pixels", "0..255")[0].argmax() == 3


def test_yunet_finds_the_face(tmp_path):
    model, face = corpus() / "models" / "yunet_n_320.onnx", corpus() / "inputs" / "astronaut.png"
    outputs = run_model(model, [face], tmp_path, "--pixels", "0..255", "--bgr")
    scores = np.sqrt(outputs[1] * outputs[4]).ravel()
    assert scores.argmax() == 87 and scores.max() > 0.9
