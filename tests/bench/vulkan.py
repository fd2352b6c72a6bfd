"""Times MobileNet v1 and SqueezeNet on vulkan and on ncnn's Vulkan path, on the same device.

It needs `pip install --no-deps ncnn`. A run is host input to host output, and each side's output
is checked: "error" is in multiples of the corpus's tolerance. ncnn runs in f32 and with its default
of f16, and the faster of the two is the one to beat.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import ncnn
import numpy as np

sys.path.extend(str(Path(__file__).resolve().parents[1] / part) for part in ("", "support"))

from bench import ncnn_models
from corpus_cases import Array, load_outputs, relative_error
from harness import HOST_BACKEND, SHARED, TENON

# Each with its converter, and the order of axes that makes its picture channels-first.
MODELS = {
    "mobilenet_v1_0.25_224_fp32.tflite": (ncnn_models.mobilenet, (2, 0, 1)),
    "squeezenet_fp16.onnx": (ncnn_models.squeezenet, (0, 1, 2)),
}
CORPUS = SHARED / "corpus"

Timing = tuple[float, list[Array]]


def time_ncnn(name: str, half: bool, runs: int, scratch: Path) -> Timing:
    convert, axes = MODELS[name]
    layers = convert(CORPUS / "models" / name)
    ncnn_models.save(layers, scratch / "model.param", scratch / "model.bin")
    picture = np.load(CORPUS / "expected" / name / "input_0.npy")[0].transpose(axes)
    picture = np.ascontiguousarray(picture, np.float32)
    times = []
    with ncnn.Net() as net:
        net.opt.use_vulkan_compute = True
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
        net.set_vulkan_device(0)
        if net.load_param(str(scratch / "model.param")) or net.load_model(
            str(scratch / "model.bin")
        ):
            sys.exit(f"ncnn cannot load {name}")
        if not net.opt.use_vulkan_compute:
            sys.exit("ncnn will not use this Vulkan device")
        for _ in range(1 + runs):
            start = time.perf_counter()
            with net.create_extractor() as extractor:
                extractor.input(layers[0].outputs[0], ncnn.Mat(picture))
                output = np.array(extractor.extract(layers[-1].outputs[0])[1])
            times.append((time.perf_counter() - start) * 1e3)
    (like,) = load_outputs(CORPUS / "expected" / name)
    return median(times[1:]), [output.astype(like.dtype).reshape(like.shape)]


def time_tenon(name: str, options: list[str], runs: int, scratch: Path) -> Timing:
    command = [TENON, "bench", CORPUS / "models" / name, "--strict", "--runs", runs, *options]
    command += ["-i", CORPUS / "expected" / name / "input_0.npy", "-o", scratch]
    report = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout
    return json.loads(report)["median_ms"], load_outputs(scratch)


def compare(name: str, device: str, arguments: argparse.Namespace, scratch: Path) -> bool:
    """Prints a row for each side, and returns whether vulkan is right and no slower than ncnn."""
    runs = arguments.runs
    timings = {
        "ncnn f32": time_ncnn(name, False, runs, scratch),
        "vulkan": time_tenon(name, ["--backend=vulkan", "--device", device], runs, scratch),
        "ncnn f16": time_ncnn(name, True, runs, scratch),
    }
    for backend in arguments.beside:
        timings[backend] = time_tenon(name, ["--backend", backend], runs, scratch)
    expected = load_outputs(CORPUS / "expected" / name)
    errors = {side: relative_error(name, found, expected) for side, (_, found) in timings.items()}
    for side, (milliseconds, _) in timings.items():
        print(f"{name:36}{side:10}{milliseconds:11.2f}{errors[side]:9.2f}")
    ratio = timings["vulkan"][0] / min(timings[side][0] for side in ("ncnn f32", "ncnn f16"))
    print(f"vulkan takes {ratio:.2f} of ncnn's time\n", flush=True)
    return ratio <= 1 and errors["vulkan"] <= 1 and errors["ncnn f32"] <= 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each side (default: 3)")
    parser.add_argument(
        "--beside", nargs="*", default=[], metavar="ID", help=f"also time cl or {HOST_BACKEND}"
    )
    arguments = parser.parse_args()
    if ncnn.get_gpu_count() == 0:
        sys.exit("ncnn finds no Vulkan device")
    device = ncnn.get_gpu_info(0).device_name()
    print(f"ncnn {ncnn.__version__} on {device}\n\n{'':46}{'median ms':>11}{'error':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        met = [compare(name, device, arguments, Path(scratch)) for name in MODELS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
