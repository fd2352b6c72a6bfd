"""Audio files, and the inputs that take their samples."""

import json
import struct

import numpy as np
import pytest
import soundfile
from harness import corpus, run_model, tenon

from .support import assert_same, identity, read, refusal, refused, save_wave

NOISE = np.random.default_rng(0).uniform(-0.25, 0.25, 24000)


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


@pytest.mark.parametrize(
    ("kind", "encoding"),
    [
        *[(kind, "PCM_16") for kind in ("WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC")],
        ("WAVEX", "FLOAT"),
        ("WAV", "IMA_ADPCM"),
        ("OGG", "VORBIS"),
        ("OGG", "OPUS"),
        ("MP3", "MPEG_LAYER_III"),
    ],
)
def test_each_format_is_read_whole_and_refused_truncated(kind, encoding, tmp_path):
    path = tmp_path / "voix 名"
    soundfile.write(path, NOISE, 16000, encoding, format=kind)
    np.testing.assert_allclose(read(path, ["time"]), soundfile.read(path)[0], atol=1e-3)
    whole = path.read_bytes()
    for size, shape in [(len(whole) * 2 // 3, ["time"]), (len(whole) - 3, [200])]:
        path.write_bytes(whole[:size])
        assert "truncated" in refused(path, shape)


def test_audio_that_is_cut_between_two_pages_or_frames_is_refused(tmp_path):
    for name, start in [("x.ogg", b"OggS"), ("x.mp3", b"\xff\xf3")]:
        path = tmp_path / name
        soundfile.write(path, tone(64000), 16000)
        whole = path.read_bytes()
        path.write_bytes(whole[: whole.rindex(start)])
        assert "truncated" in refused(path, ["time"])


def test_tags_around_an_mp3_change_nothing(tmp_path):
    path = tmp_path / "x.mp3"
    soundfile.write(path, NOISE, 16000)
    expected = read(path, ["time"])
    id3v2 = b"ID3\3\0\0\0\0\1\0" + bytes(128 + 7)
    path.write_bytes(id3v2 + path.read_bytes() + b"TAG".ljust(128))
    assert_same(read(path, ["time"]), expected)


def test_a_streamed_mp3_of_varying_bit_rate_is_read_to_its_end(tmp_path):
    path = tmp_path / "x.mp3"
    soundfile.write(
        path, np.pad(NOISE, (0, 48000)), 16000, bitrate_mode="VARIABLE", compression_level=0
    )
    whole = path.read_bytes()
    path.write_bytes(whole[whole.index(b"\xff\xf3", whole.index(b"LAME")) :])
    y = read(path, ["time"])
    assert 72000 <= y.size < 74000
    assert np.square(y).sum() == pytest.approx(np.square(NOISE).sum(), rel=0.2)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_streamed_wav_of_unknown_length_is_read_to_its_end(size, tmp_path):
    path = tmp_path / "x.wav"
    stored = save_wave(path, NOISE, 16000).astype(np.float32)
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", data, 40, size)
    path.write_bytes(data)
    assert_same(read(path, ["time"]), stored)


def test_a_streamed_flac_is_read_whole_and_refused_truncated(tmp_path):
    path = tmp_path / "x.flac"
    soundfile.write(path, NOISE, 16000)
    expected = soundfile.read(path, dtype="float32")[0]
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)  # The count of samples.
    path.write_bytes(data)
    assert_same(read(path, ["time"]), expected)
    path.write_bytes(data[:-1000])
    assert "truncated" in refused(path, ["time"])


@pytest.fixture
def sound(tmp_path):
    save_wave(tmp_path / "x.wav", NOISE, 16000)
    return tmp_path / "x.wav"


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("x", [1, 80, 3000]),
        ("x", [1, 80, "frames"]),
        ("x", ["batch", "frames", 257]),
        ("x", ["frames", 40]),
        ("x", [1, 1, "frames", "bands"]),
        ("x", [1, 49 * 40]),
        ("x", ["batch", 98 * 64]),
        ("mel", [1, 2000]),
        ("input_features", ["batch", "mels", "frames"]),
        ("serving_default_mfcc_input:0", [1, 490]),
    ],
)
def test_samples_are_refused_for_features(name, shape, sound):
    model = identity(sound.parent, shape, name=name)
    assert "spectrogram" in refusal("run", model, "-i", sound)


@pytest.mark.parametrize("name", ["kws_dscnn_int8", "micro_speech_int8", "ad01_int8"])
def test_samples_are_refused_for_the_corpus_models_of_features(name, sound):
    model = corpus() / "models" / f"{name}.tflite"
    assert "spectrogram" in refusal("run", model, "-i", sound)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("input", ["batch", 512]),
        ("melody", ["batch", "channels", 16000]),
        ("melspectrogram_input", [1, 16000]),
    ],
)
def test_waveform_inputs_get_the_samples(name, shape, sound):
    (y,) = run_model(identity(sound.parent, shape, name=name), [sound], sound.parent)
    np.testing.assert_allclose(y.ravel(), NOISE[: shape[-1]], atol=1e-4)


def test_a_stated_rate_says_that_a_short_row_takes_samples(sound):
    y = read(sound, [1, 576], np.float32, "--sample-rate", 16000)
    np.testing.assert_allclose(y[0], NOISE[:576], atol=1e-4)


def test_a_feature_extractors_config_gives_the_rate_and_the_normalisation(sound):
    config = sound.parent / "preprocessor_config.json"
    save_wave(sound, NOISE + 0.1, 8000)
    config.write_text(json.dumps({"feature_size": 1, "sampling_rate": 8000, "do_normalize": True}))
    np.testing.assert_allclose(read(sound, ["t"]), (NOISE - NOISE.mean()) / NOISE.std(), atol=1e-3)
    config.write_text(json.dumps({"feature_size": 80, "sampling_rate": 16000}))
    assert "preprocessor_config.json" in refused(sound, ["n", "bands", "t"])
