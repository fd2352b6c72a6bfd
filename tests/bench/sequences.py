"""Work as it is really done: sequences of calls whose shapes change. All of it is seeded."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from corpus_cases import Array, relative_error
from harness import BUILD, SHARED
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from PIL import Image

from tenon import TensorInfo

Arrays = dict[str, Array]
Run = Callable[[Arrays], Arrays]
# Makes this many calls, and returns the outputs to check. 0 asks for one call to warm up, with a
# shape that the others do not have.
Drive = Callable[[Run, Sequence[TensorInfo], int], list[Array]]

PROMPT_TOKENS = 8
WHISPER_FRAMES = 1500
# Every vocabulary has at least as many.
TOKEN_IDS = 256


@dataclass(frozen=True)
class Work:
    name: str
    calls: int
    drive: Drive
    model: Callable[[], Path]
    """OSError if it is unavailable."""
    unquantized: Callable[[], Path] | None = None
    error: Callable[[list[Array], list[Array]], float] = partial(relative_error, "")
    """Of Tenon's outputs against the peer's, in multiples of the tolerance."""


def distance(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The root mean square of the arrays' relative errors; infinity for a wrong shape or a NaN."""
    if [array.shape for array in actual] != [array.shape for array in expected]:
        return np.inf
    pairs = zip(actual, expected, strict=True)
    errors = [np.linalg.norm(a - e) / np.linalg.norm(e) for a, e in pairs]
    return float(np.nan_to_num(np.sqrt(np.mean(np.square(errors))), nan=np.inf, posinf=np.inf))


def first(outputs: Arrays) -> Array:
    return next(iter(outputs.values()))


def embed_sentences(run: Run, _: Sequence[TensorInfo], calls: int) -> list[Array]:
    """Most sentences have 10 to 40 tokens, and a few up to 128."""
    rng = np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(3, 0.6, calls), 4, 128).astype(int)
    results = []
    for length in lengths.tolist() or [3]:
        ids = rng.integers(1000, 30000, (1, length))
        ones, zeros = np.ones_like(ids), np.zeros_like(ids)
        results.append(
            first(run({"input_ids": ids, "attention_mask": ones, "token_type_ids": zeros}))
        )
    return results


def detect_text(run: Run, _: Sequence[TensorInfo], calls: int) -> list[Array]:
    """Sides from 320 to 960, in the multiples of 32 that PP-OCR resizes a page to."""
    picture = Image.open(SHARED / "corpus" / "inputs" / "grace_hopper.bmp").convert("RGB")
    sizes = 32 * np.random.default_rng(0).integers(10, 31, (calls, 2))
    results = []
    for width, height in sizes.tolist() or [(288, 288)]:
        pixels = np.asarray(picture.resize((width, height)), np.float32) / 127.5 - 1
        results.append(first(run({"x": pixels.transpose(2, 0, 1)[None].copy()})))
    return results


def empty_cache(info: TensorInfo) -> Array:
    return np.zeros([1, *(size or 0 for size in info.shape[1:])], info.dtype)


def decode(run: Run, inputs: Sequence[TensorInfo], calls: int) -> list[Array]:
    """A prompt, then a token a call, for a decoder with the names that optimum gives.

    The tokens are fixed beforehand, so that a near tie cannot send two runtimes different ways.
    """
    rng = np.random.default_rng(0)
    caches = {i.name: empty_cache(i) for i in inputs if i.name.startswith("past_key_values.")}
    heard = {
        info.name: rng.standard_normal((1, WHISPER_FRAMES, info.shape[-1] or 1), np.float32)
        for info in inputs
        if info.name == "encoder_hidden_states"
    }
    results, past = [], 0
    for count in [PROMPT_TOKENS, *[1] * (calls - 1)] if calls else [PROMPT_TOKENS - 1]:
        known = heard | caches
        known["input_ids"] = rng.integers(0, TOKEN_IDS, (1, count))
        known["attention_mask"] = np.ones((1, past + count), np.int64)
        known["position_ids"] = np.arange(past, past + count)[None]
        known["use_cache_branch"] = np.array([past > 0])
        if unknown := [info.name for info in inputs if info.name not in known]:
            raise ValueError(f"a decoder with the inputs {unknown} is not supported")
        outputs = run({info.name: known[info.name] for info in inputs})
        for name in caches:
            # A merged decoder computes the encoder's caches in its first call only.
            if not past or ".encoder." not in name:
                caches[name] = outputs[name.replace("past_key_values", "present")]
        results.append(first(outputs))
        past += count
    return [*results, *caches.values()]


def phonemes(calls: int, fewest: int, most: int, symbols: int) -> list[Array]:
    rng = np.random.default_rng(0)
    lengths = rng.integers(fewest, most, calls, endpoint=True).tolist() or [fewest - 1]
    return [rng.integers(3, symbols, (1, length)) for length in lengths]


def speak_with_piper(run: Run, _: Sequence[TensorInfo], calls: int) -> list[Array]:
    """The scales turn its noise off."""
    scales = np.array([0, 1, 0], np.float32)
    return [
        first(run({"input": ids, "input_lengths": np.array([ids.size]), "scales": scales}))
        for ids in phonemes(calls, 20, 150, 120)
    ]


def speak_with_kokoro(run: Run, _: Sequence[TensorInfo], calls: int) -> list[Array]:
    """Its phases follow from rounding errors, so this returns the sound's average spectrum."""
    style = np.random.default_rng(0).standard_normal((1, 256), np.float32) / 10
    results = []
    for ids in phonemes(calls, 10, 60, 150):
        sound = first(run({"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}))
        results.append(np.abs(np.fft.rfft(sound.reshape(-1, 100))).mean(axis=0))
    return results


def waveform_error(ours: list[Array], peers: list[Array]) -> float:
    """Single samples are ill-conditioned: ONNX Runtime's are 5e-4 of the peak from `ref`'s."""
    return max(distance([a], [b]) for a, b in zip(ours, peers, strict=True)) / 1e-3


def spectrum_error(ours: list[Array], peers: list[Array]) -> float:
    """ONNX Runtime's own levels of optimisation give spectra that are 0.05 apart."""
    return distance(ours, peers) / 0.15


def from_hub(repository: str, name: str) -> Callable[[], Path]:
    return lambda: Path(hf_hub_download(repository, f"onnx/{name}.onnx"))


def quantized(model: Path) -> Path:
    """What ONNX Runtime's `quantize_dynamic` makes of the model, kept in the build folder."""
    stat = model.stat()
    version = hashlib.sha256(f"{model} {stat.st_size} {stat.st_mtime_ns}".encode()).hexdigest()
    path: Path = BUILD / "bench" / f"int8-{version[:16]}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            unfinished = Path(scratch, path.name)
            quantize_dynamic(model, unfinished)
            unfinished.rename(path)
    return path


def decoder_works(path: Path) -> list[Work]:
    """For an f32 decoder, as a file or as a folder with a model.onnx."""
    model = (path / "model.onnx" if path.is_dir() else path).absolute()
    f32 = Work(f"decoder {path.name} f32", 64, decode, lambda: model)
    return [
        f32,
        Work(f"decoder {path.name} int8", 64, decode, partial(quantized, model), f32.model),
    ]


_minilm = partial(from_hub, "Xenova/all-MiniLM-L6-v2")
_kokoro = partial(from_hub, "onnx-community/Kokoro-82M-v1.0-ONNX")
_piper = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_ppocr = SHARED / "corpus" / "models" / "ppocr_v3_det.onnx"

WORKS = [
    Work("minilm f32", 300, embed_sentences, _minilm("model")),
    Work("minilm int8", 300, embed_sentences, _minilm("model_quantized"), _minilm("model")),
    Work("whisper", 64, decode, from_hub("Xenova/whisper-tiny", "decoder_model_merged")),
    Work("ppocr", 24, detect_text, partial(_ppocr.resolve, strict=True)),
    Work(
        "piper", 12, speak_with_piper, lambda: Path(hf_hub_download(*_piper)), error=waveform_error
    ),
    Work("kokoro f32", 6, speak_with_kokoro, _kokoro("model"), error=spectrum_error),
    Work("kokoro int8", 6, speak_with_kokoro, _kokoro("model_quantized"), _kokoro("model")),
]
