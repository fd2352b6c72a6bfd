"""The demo computes Whisper's log-mel features."""

import json

import numpy as np
import pytest
from harness import run_model, tenon
from PIL import Image

from .support import refusal, save_wave

RATE = 16000
SAMPLES = 30 * RATE


def mel_filters():
    """Slaney's filters: a mel is 200/3 Hz below 1 kHz, and a ratio of 6.4 ** (1/27) above."""
    ratio = 6.4 ** (1 / 27)
    mels = np.linspace(0, 15 + np.log(8) / np.log(ratio), 82)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * ratio ** (mels - 15))
    hz = np.fft.rfftfreq(400, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hz, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners])


def whisper_features(audio):
    padded = np.pad(np.pad(audio, (0, SAMPLES - len(audio))), 200, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    log = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return ((np.maximum(log, log.max() - 8) + 4) / 4).reshape(1, 80, 1, 3000)


def chirp(seconds):
    """From 100 Hz to 7 kHz, over faint noise."""
    t = np.arange(seconds * RATE) / RATE
    noise = np.random.default_rng(0).normal(0, 1e-3, len(t))
    return 0.5 * np.cos(2 * np.pi * (100 + 3450 * t / seconds) * t) + noise


def test_features_and_picture_of_an_audio_file(tmp_path):
    audio = save_wave(tmp_path / "chirp.wav", chirp(3), RATE)
    tenon("demo", tmp_path / "chirp.wav", "-o", tmp_path / "out")
    features = np.load(tmp_path / "out" / "output_0.npy")
    assert (features.shape, features.dtype) == ((1, 80, 1, 3000), np.float32)
    np.testing.assert_allclose(features, whisper_features(audio), atol=5e-3, rtol=0)

    brightness = np.asarray(Image.open(tmp_path / "out" / "spectrogram.png").convert("L"))
    height, width = brightness.shape
    ridge = brightness.argmax(axis=0)[width // 50 :: width // 10].astype(int)
    assert (np.diff(ridge) < 0).all()
    assert ridge[0] > 0.8 * height and ridge[-1] < 0.2 * height


@pytest.mark.parametrize("options", [(), ("--backend", "ref")], ids=["default", "ref"])
def test_demo_stands_for_a_model(options, tmp_path):
    audio = chirp(30).astype(np.float32)
    (features,) = run_model("demo", [audio], tmp_path, *options)
    np.testing.assert_allclose(features, whisper_features(audio), atol=5e-3, rtol=0)


def test_without_arguments_it_prints_the_plan_and_writes_here(tmp_path):
    lines = tenon("demo", cwd=tmp_path).stdout.splitlines()
    assert sum("conv2d" in line.split() for line in lines) == 2
    assert {path.name for path in tmp_path.iterdir()} == {"output_0.npy", "spectrogram.png"}
    # The tune starts on the E above middle C.
    first_note = np.load(tmp_path / "output_0.npy")[0, :, 0, 20]
    assert first_note.argmax() == mel_filters()[:, round(329.6 / 40)].argmax()


def test_json_of_demo_and_info(tmp_path):
    report = json.loads(tenon("demo", "--json", "-o", tmp_path).stdout)
    assert report["outputs"][0]["max"] == pytest.approx(np.load(report["features"]).max())
    info = json.loads(tenon("info", "demo", "--json").stdout)
    assert info["inputs"] == [
        {"name": "audio", "type": "f32", "shape": [SAMPLES], "symbols": [None]}
    ]
    assert info["ops"]["conv2d"] == 2


def test_a_file_that_is_not_audio_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("This is no sound.\n" * 10)
    for name, words in [("notes.txt", "notes.txt as audio"), ("missing.wav", "No such file")]:
        assert words in refusal("demo", name, "--backend", "ref", cwd=tmp_path)


def test_a_picture_that_cannot_be_written_is_an_error(tmp_path):
    (tmp_path / "spectrogram.png").symlink_to("/dev/full")
    assert "No space left" in tenon("demo", "-o", tmp_path, status=1).stderr
