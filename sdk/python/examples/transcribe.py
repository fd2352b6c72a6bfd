"""Transcribes a recording with Whisper. It needs huggingface_hub, soundfile and tokenizers 1."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from numpy.lib.stride_tricks import sliding_window_view
from tokenizers import Tokenizer

import tenon

RATE, WINDOW, HOP, SAMPLES = 16000, 400, 160, 30 * 16000
CACHES = {"present.*": "past_key_values.*"}


def read_mono(path: Path) -> np.ndarray:
    channels, rate = soundfile.read(path, always_2d=True)
    count = round(len(channels) * RATE / rate)
    spectrum = np.fft.rfft(channels.mean(axis=1), norm="forward") if count else np.zeros(1)
    return np.fft.irfft(spectrum, count or 1, norm="forward")[:count]


def log_mel(audio: np.ndarray, bands: int) -> np.ndarray:
    padded = np.pad(np.pad(audio, (0, SAMPLES - len(audio))), WINDOW // 2, "reflect")
    frames = sliding_window_view(padded, WINDOW)[:SAMPLES:HOP] * np.hanning(WINDOW + 1)[:-1]
    # Slaney's scale is linear up to 15 mels, which is 1 kHz, and logarithmic from there.
    mels = np.linspace(0, 15 + 27 * np.log(RATE / 2000) / np.log(6.4), bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz, triangles = np.fft.rfftfreq(WINDOW, 1 / RATE), sliding_window_view(edges, 3)
    filters = np.array([np.interp(hertz, t, [0, 2 / (t[2] - t[0]), 0]) for t in triangles])
    levels = np.log10(np.maximum(filters @ abs(np.fft.rfft(frames).T) ** 2, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8)[None] + 4) / 4)


def decode(decoder: tenon.Model, heard: np.ndarray, config: dict[str, Any]) -> list[int]:
    end, tokens = config["eos_token_id"], [config["decoder_start_token_id"]]
    # The first tokens say what to do: the language is the only one that the model chooses.
    opening = [[config["no_timestamps_token_id"]]]
    if config["is_multilingual"]:
        opening[:0] = [*config["lang_to_id"].values()], [config["task_to_id"]["transcribe"]]
    words = np.setdiff1d(np.arange(end + 1), config["suppress_tokens"])
    carried = [info for info in decoder.inputs if info.carried]
    caches = {i.name: np.zeros([1, *(n or 0 for n in i.shape[1:])], i.dtype) for i in carried}
    while tokens[-1] != end and len(tokens) < config["max_length"]:
        inputs = {"encoder_hidden_states": heard, "use_cache_branch": np.array([len(tokens) > 1])}
        logits = decoder.run(inputs | caches, input_ids=[tokens[-1:]])[0][0, -1]
        caches.clear()  # From now on they are carried.
        allowed = opening.pop(0) if opening else words
        tokens.append(int(allowed[logits[allowed].argmax()]))
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--model", default="Xenova/whisper-tiny", help="on the hub, or a folder")
    arguments = parser.parse_args()

    def find(name: str) -> Path:
        folder = Path(arguments.model)
        return folder / name if folder.is_dir() else Path(hf_hub_download(arguments.model, name))

    audio = read_mono(arguments.recording)
    config = json.loads(find("generation_config.json").read_bytes())
    bands = json.loads(find("preprocessor_config.json").read_bytes())["feature_size"]
    tokenizer = Tokenizer.from_file(str(find("tokenizer.json"))).compile()
    encoder = tenon.load(find("onnx/encoder_model.onnx"))
    decoder = tenon.load(find("onnx/decoder_model_merged.onnx"), carry=CACHES)
    for start in range(0, len(audio), SAMPLES):
        heard = encoder.run(log_mel(audio[start : start + SAMPLES], bands))[0]
        print(tokenizer.decode(decode(decoder, heard, config)).strip())


if __name__ == "__main__":
    main()
