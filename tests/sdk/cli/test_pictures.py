"""Pictures as cameras and editors save them. Pillow says what they show."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from .support import RGB, assert_same, read, refused, save_picture, save_png

BYTES = ("--pixels", "0..255")


@pytest.mark.parametrize(
    ("shape", "dtype", "expected"),
    [
        ([1, 6, 5, 3], np.float32, RGB[None]),
        ([1, 3, 6, 5], np.float32, RGB.transpose(2, 0, 1)[None]),
        (["n", 3, "h", "w"], np.float32, RGB.transpose(2, 0, 1)[None]),
        (["n", "c", "h", "w"], np.float32, RGB.transpose(2, 0, 1)[None]),
        ([6, 5, 3], np.int32, RGB),
        ([6, 5, 3], np.uint8, RGB),
        ([6, 5, 3], np.int8, RGB.astype(int) - 128),
    ],
)
def test_a_picture_takes_the_layout_of_the_input(shape, dtype, expected, tmp_path):
    options = BYTES if dtype is np.float32 else ()
    y = read(save_picture(tmp_path / "x.png", RGB), shape, dtype, *options)
    assert y.shape == expected.shape
    np.testing.assert_allclose(y, expected, atol=1e-6)


def test_grey_rgba_and_16_bit_pictures(tmp_path):
    path = tmp_path / "x.png"
    grey = RGB[..., 0]
    assert_same(read(save_picture(path, grey), [6, 5, 3], np.uint8), np.dstack([grey] * 3))
    rgba = np.dstack([RGB, grey])
    assert_same(read(save_picture(path, rgba), [6, 5, 4], np.uint8), rgba)
    luma = read(save_picture(path, RGB), [1, 6, 5], np.uint8)[0]
    np.testing.assert_allclose(luma, Image.fromarray(RGB).convert("L"), atol=1)
    deep = np.random.default_rng(0).integers(0, 2**16, (6, 5), np.uint16)
    y = read(save_picture(path, deep), [6, 5], np.float32, *BYTES)
    np.testing.assert_allclose(y, deep / 257, rtol=1e-6)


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
    y = read(path, [6, 5, channels], np.float32, *BYTES)
    np.testing.assert_allclose(y, deep / 257, rtol=1e-6)


def test_a_picture_is_resized_whole(tmp_path):
    def ramps(height, width):
        rows, columns = np.mgrid[:height, :width] + 0.5
        return np.dstack([rows / height, columns / width, np.ones_like(rows) / 2]) * 255

    path = save_picture(tmp_path / "x.png", ramps(90, 200).round().astype(np.uint8))
    y = read(path, ["h", "w", 3], np.uint8, "--shape", "x=30x20x3")
    np.testing.assert_allclose(y, ramps(30, 20), atol=2)


def test_a_picture_that_cannot_be_used_is_refused(tmp_path):
    path = save_picture(tmp_path / "x.png", RGB)
    for shape in ([30], [1, 30], ["batch", 30], [2, 6, 5, 3]):
        assert "not the shape of one picture" in refused(path, shape)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "gif", "webp"])
def test_each_picture_format_is_read_whole_and_refused_truncated(suffix, tmp_path):
    pixels = np.dstack([np.add.outer(np.arange(64), np.arange(64)).astype(np.uint8)] * 3)
    path = save_picture(tmp_path / f"x.{suffix}", pixels, lossless=True)
    np.testing.assert_allclose(read(path, pixels.shape, np.uint8), pixels, atol=4)
    whole = path.read_bytes()
    for size in (20, len(whole) // 2, len(whole) - 14):
        path.write_bytes(whole[:size])
        assert "truncated" in refused(path, pixels.shape, np.uint8)


def smooth(height, width):
    small = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    return Image.fromarray(small).resize((width, height))


@pytest.mark.parametrize("size", [(7, 50), (90, 120), (30, 13), (1, 900), (900, 1)])
def test_resizing_is_pillows(size, tmp_path):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8))
    picture.save(tmp_path / "x.png")
    y = read(tmp_path / "x.png", [30, 40, 3], np.float32, *BYTES)
    np.testing.assert_allclose(y, picture.resize((40, 30)), atol=1.2)


def exif_of(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[ExifTags.Base.Make] = "A camera"
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize("orientation", range(1, 10))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_a_picture_is_turned_as_its_exif_data_says(suffix, orientation, tmp_path):
    path = tmp_path / f"x.{suffix}"
    exif = exif_of(orientation, "<>"[orientation % 2])
    smooth(16, 24).save(path, exif=exif, lossless=True, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    y = read(path, ["h", "w", 3], np.uint8)
    assert y.shape == expected.shape
    np.testing.assert_allclose(y, expected, atol=3 * (suffix == "jpg"))


def test_exif_data_is_found_behind_other_segments(tmp_path):
    path = tmp_path / "x.jpg"
    smooth(16, 24).save(path, exif=exif_of(6))
    comment, xmp = b"\xff\xfe\0\4hi", b"\xff\xe1\0\x0bhttp://ns"
    path.write_bytes(b"\xff\xd8" + comment + xmp + path.read_bytes()[2:])
    assert read(path, ["h", "w", 3], np.uint8).shape == (24, 16, 3)


def transparent(kind):
    """A picture, and how to save it."""
    alpha = Image.fromarray(np.uint8([[0, 255, 128, 0, 30]] * 6))
    picture = Image.fromarray(RGB)
    if kind in ("RGBA", "LA"):
        picture = picture.convert(kind)
        picture.putalpha(alpha)
        return picture, {"lossless": True, "exact": True}
    picture = picture.convert(kind, palette=Image.Palette.ADAPTIVE)
    return picture, {"transparency": picture.getpixel((1, 2))}


def over_white(picture):
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


@pytest.mark.parametrize(
    "name", ["RGBA.png", "LA.png", "P.png", "L.png", "RGB.png", "P.gif", "RGBA.webp"]
)
def test_transparent_pixels_are_white(name, tmp_path):
    path = tmp_path / name
    picture, options = transparent(path.stem)
    picture.save(path, **options)
    expected = over_white(Image.open(path))
    assert expected.tobytes() != picture.convert("RGB").tobytes()
    np.testing.assert_allclose(read(path, [6, 5, 3], np.uint8), expected, atol=1)
    np.testing.assert_allclose(read(path, [6, 5], np.uint8), expected.convert("L"), atol=1)
    np.testing.assert_allclose(read(path, [9, 2, 3], np.uint8), expected.resize((2, 9)), atol=2)


def test_an_input_with_alpha_gets_no_hidden_colours_from_resizing(tmp_path):
    pixels = np.tile(np.uint8([[[255, 0, 0, 0], [0, 0, 200, 255]]]), (8, 4, 1))
    y = read(save_picture(tmp_path / "x.png", pixels), [4, 4, 4], np.uint8)
    np.testing.assert_allclose(y, Image.fromarray(pixels).resize((4, 4)), atol=2)
    assert not y[..., 0].any()


@pytest.mark.parametrize("lossless", [False, True])
def test_webp_is_decoded_as_pillow_decodes_it(lossless, tmp_path):
    path = save_picture(tmp_path / "x.webp", RGB, lossless=lossless)
    assert_same(read(path, RGB.shape, np.uint8), np.asarray(Image.open(path)))


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_gives_its_first_frame(suffix, tmp_path):
    later = [Image.fromarray(255 - RGB)]
    options = {"save_all": True, "append_images": later, "lossless": True}
    path = save_picture(tmp_path / f"x.{suffix}", RGB, **options)
    assert Image.open(path).n_frames == 2
    assert_same(read(path, RGB.shape, np.uint8), RGB)


def test_a_name_with_spaces_and_accents(tmp_path):
    assert_same(read(save_picture(tmp_path / "été 名.PNG", RGB), RGB.shape, np.uint8), RGB)
