"""Times a 4-bit decoder with seeded weights on a backend, in tokens a second.

The logits of the timed steps are checked against those of the host's backend. It needs only NumPy,
onnx and Tenon.
"""

import argparse
import platform
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

sys.path.append(str(Path(__file__).resolve().parents[1]))

import numpy as np
from bench.language_engines import OnnxLoop, Setup, prompt_of
from bench.language_models import GEOMETRIES, save_random, without_rounding

import tenon

REFERENCE = "neon" if platform.machine() == "aarch64" else "avx"
# Of the largest logit. Both sides compute in f32.
TOLERANCE = 1e-3
# The first lengths get plans of their own, and build kernels.
WARM_STEPS = 12


class Speeds(NamedTuple):
    prompt: float
    decoding: float


class WrongLogits(Exception):
    pass


def save_decoder(size: str, folder: Path) -> Path:
    """Writes it unless it is there. No backend may round its activations, so that all agree."""
    home = folder / f"decoder_{size}"
    path = home / "exact.onnx"
    if not path.exists():
        save_random(GEOMETRIES[size], home)
        path.write_bytes(without_rounding(home / "model.onnx"))
    return path


def open_decoder(path: Path, size: str, backend: str, **options: Any) -> OnnxLoop:
    model = tenon.load(path, backend, carry={"present.*": "past_key_values.*"}, **options)
    setup = Setup("Tenon", str(path), asdict(GEOMETRIES[size]), 0, 0)
    return OnnxLoop(setup, model.run, model.inputs, model.outputs)


def timed(loop: OnnxLoop, tokens: Any) -> tuple[float, Any]:
    """The seconds that it takes, and the last token's logits."""
    start = time.perf_counter()
    logits = loop.read(tokens)
    return time.perf_counter() - start, logits[-1].copy()


def decoder_speeds(
    backend: str, folder: Path, size: str = "135M", prompt: int = 256, tokens: int = 64, **more: Any
) -> Speeds:
    """Keeps the model in `folder`, and passes `more` to `tenon.load`. Raises WrongLogits."""
    path = save_decoder(size, folder)
    ids = prompt_of(prompt + tokens, GEOMETRIES[size].vocabulary)
    steps = np.split(ids[prompt:], tokens)
    loop = open_decoder(path, size, backend, strict=True, **more)
    for _ in range(2):
        for piece in (ids[:prompt], *steps[:WARM_STEPS]):
            loop.read(piece)
        loop.reset()
    seconds, logits = zip(*(timed(loop, piece) for piece in (ids[:prompt], *steps)), strict=True)

    expected = open_decoder(path, size, REFERENCE).read(ids)[prompt - 1 :]
    error = np.abs(np.stack(logits) - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        raise WrongLogits(f"the logits of {backend} are off by {error:.2g} of the largest")
    return Speeds(prompt / seconds[0], 1 / median(seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="+", metavar="BACKEND")
    parser.add_argument("--size", choices=GEOMETRIES, default="135M", help="default: %(default)s")
    parser.add_argument("--prompt", type=int, default=256, help="its tokens (default: %(default)s)")
    parser.add_argument("--tokens", type=int, default=64, help="those after (default: %(default)s)")
    given = parser.parse_args()
    if min(given.prompt, given.tokens) < 1:
        parser.error("--prompt and --tokens are at least 1")
    with tempfile.TemporaryDirectory() as folder:
        for backend in given.backends:
            try:
                speeds = decoder_speeds(
                    backend, Path(folder), given.size, given.prompt, given.tokens
                )
            except (WrongLogits, tenon.Error) as error:
                sys.exit(str(error))
            print(f"{backend}: prompt {speeds.prompt:,.0f}, decoding {speeds.decoding:,.0f}")


if __name__ == "__main__":
    main()
