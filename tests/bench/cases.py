"""The models that are compared, and where their files come from."""

import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import generated
from harness import BUILD, SHARED

FLOAT = "f32"
EXACT = "quantized, bit-exact"
FAST_MATH = "quantized, --fast-math"
OVERHEAD = "overhead"


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    generate: Callable[[Path], None] | None = None

    def files(self) -> tuple[Path, Path]:
        """The model, and the folder of its inputs and expected outputs. OSError if unavailable."""
        if self.generate is None:
            model = SHARED / "corpus" / "models" / self.name
            return model.resolve(strict=True), SHARED / "corpus" / "expected" / self.name
        version = hashlib.sha256(Path(generated.__file__).read_bytes()).hexdigest()[:8]
        directory = BUILD / "bench" / f"{self.name}-{version}"
        if not directory.exists():
            directory.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
                unfinished = Path(scratch, "case")
                unfinished.mkdir()
                self.generate(unfinished)
                unfinished.rename(directory)
        return directory / "model.onnx", directory


FLOAT_CORPUS = [
    "mobilenet_v1_0.25_224_fp32.tflite",
    "blazeface_fp16.tflite",
    "super_resolution.onnx",
    "yunet_n_320.onnx",
    "ppocr_v3_det.onnx",
    "magika_v3_3.onnx",
]
ULTRAFACE = "ultraface_rfb_320.onnx"
LIGHT = ["resnet50", "squeezenet", "shufflenet", "inception_v2"]
QUANTIZED_CORPUS = [
    "mobilenet_v2_224_int8.tflite",
    "mobilenet_v2_224_uint8.tflite",
    "ssd_mobilenet_v1_uint8.tflite",
    "deeplabv3_dm05_uint8.tflite",
    "vww_96_int8.tflite",
    "kws_dscnn_int8.tflite",
]

CASES = [
    *(Case(name, FLOAT) for name in FLOAT_CORPUS),
    Case(ULTRAFACE, FLOAT, partial(generated.write_with_constant_weights, ULTRAFACE)),
    Case("minilm", FLOAT, generated.write_minilm),
    *(Case(name, FLOAT, partial(generated.write_light_model, name)) for name in LIGHT),
    *(Case(name, group) for group in (EXACT, FAST_MATH) for name in QUANTIZED_CORPUS),
    Case("chain", OVERHEAD, generated.write_chain),
]
