"""Times networks on the GPU backends beside PyTorch on the same NVIDIA GPU, and checks the outputs.

A time is the median in ms from pageable f32 inputs in host memory to outputs there. PyTorch runs as
a CUDA graph, with cuDNN's search on and TF32 off. In brackets is the ratio to PyTorch's time at the
same precision. It needs torch, torchvision, transformers and onnxscript.
"""

import argparse
import copy
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

sys.path.extend(str(Path(__file__).resolve().parents[1] / part) for part in ("", "support"))

import numpy as np
import torch
from bench.gpu_decoding import decoder_speeds
from bench.gpu_networks import Network, build, export
from harness import SHARED, TENON

import tenon

ROWS = "resnet50:1,32 mobilenet_v2:1,32 vit_b_16:1 bert:1,32"
EXTRAS = ["sgemm", "int8", "start", "decoding"]
SGEMM = Network("sgemm", 1)
BACKENDS = ["vulkan", "cl"]
ROUNDS = 3
ROUND_SECONDS = 0.1
# Of an output's norm. In f16 it is twice PyTorch's own error, if that is more.
F32_TOLERANCE = 1e-3
F16_TOLERANCE = 1e-2

Run = Callable[[], Any]


class Column(NamedTuple):
    engine: str
    fp16: bool

    def __str__(self) -> str:
        return f"{self.engine} {'f16' if self.fp16 else 'f32'}"


OURS = [Column("vulkan", False), Column("cl", False), Column("vulkan", True)]
PEERS = [Column("PyTorch", False), Column("PyTorch", True)]
WEBGPU = Column("WebGPU", False)


def load(path: Path, column: Column, folder: Path) -> Any:
    return tenon.load(path, column.engine, strict=True, fp16=column.fp16, cache=folder / "cache")


def compile_kernels(path: Path, column: Column, folder: Path) -> None:
    load(path, column, folder)


def on_cuda(module: Any, inputs: tuple[Any, ...], fp16: bool) -> Run:
    dtype = torch.float16 if fp16 else torch.float32
    module = copy.deepcopy(module).to("cuda", dtype)
    placed = [value.cuda() for value in inputs]

    def forward() -> Any:
        return module(*(x.to(dtype) if x.is_floating_point() else x for x in placed)).float()

    result = forward().cpu()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = forward()

    def run() -> Any:
        for destination, value in zip(placed, inputs, strict=True):
            destination.copy_(value)
        graph.replay()
        return result.copy_(output).numpy()

    # The graph reads the module's weights, and does not hold them.
    run.__dict__["module"] = module
    return run


def on_webgpu(path: Path, arrays: list[Any]) -> Run:
    import onnxruntime
    import onnxruntime_ep_webgpu as provider

    name = provider.get_ep_name()
    if not any(device.ep_name == name for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(name, provider.get_library_path())
    options = onnxruntime.SessionOptions()
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == name]
    options.add_provider_for_devices(devices[:1], {})
    session = onnxruntime.InferenceSession(path, options)
    feeds = {entry.name: x for entry, x in zip(session.get_inputs(), arrays, strict=True)}
    return lambda: session.run(None, feeds)[0]


def on_tenon(model: Any, arrays: list[Any]) -> Run:
    return lambda: model.run(*arrays)[0]


def median_ms(runs: dict[Any, Run]) -> dict[Any, float]:
    """The sides take turns."""
    times: dict[Any, list[float]] = {side: [] for side in runs}
    for _ in range(ROUNDS):
        for side, run in runs.items():
            run()
            end = time.perf_counter() + ROUND_SECONDS
            while (start := time.perf_counter()) < end:
                run()
                times[side].append((time.perf_counter() - start) * 1e3)
    return {side: median(values) for side, values in times.items()}


def check(runs: dict[Column, Run], what: str) -> bool:
    expected = runs[PEERS[0]]().astype(float)
    errors = {
        column: float(np.linalg.norm(run() - expected) / np.linalg.norm(expected))
        for column, run in runs.items()
    }
    in_f16 = max(F16_TOLERANCE, 2 * errors.get(PEERS[1], 0))
    wrong = [c for c, error in errors.items() if not error <= (in_f16 if c.fp16 else F32_TOLERANCE)]
    for column in wrong:
        print(f"WRONG: {what} on {column} is off by {errors[column]:.2g} of its norm")
    return not wrong


def runs_of(network: Network, columns: list[Column], folder: Path) -> dict[Column, Run]:
    module, inputs = build(network)
    arrays = [value.numpy() for value in inputs]
    path = export(network, folder)
    runs = {}
    for column in columns:
        if column in PEERS:
            runs[column] = on_cuda(module, inputs, column.fp16)
        elif column == WEBGPU:
            runs[column] = on_webgpu(path, arrays)
        else:
            runs[column] = on_tenon(load(path, column, folder), arrays)
    return runs


def print_table(networks: list[Network], columns: list[Column], folder: Path) -> bool:
    print(f"{'':20}" + "".join(f"{column!s:>17}" for column in columns))
    ratios: dict[Column, list[float]] = {column: [] for column in columns}
    is_right = True
    for network in networks:
        runs = runs_of(network, columns, folder)
        times = median_ms(runs)
        is_right &= check(runs, network.name)
        for column in columns:
            ratios[column].append(times[column] / times[PEERS[column.fp16]])
        cells = (f"{times[column]:10.3f} ({ratios[column][-1]:.2f})" for column in columns)
        print(f"{network.name:20}" + "".join(cells), flush=True)
    means = (f"({geometric_mean(ratios[column]):.2f})".rjust(17) for column in columns)
    print(f"{'geometric mean':20}" + "".join(means))
    return is_right


def bench(model: Path, *options: object) -> Any:
    command = [str(word) for word in (TENON, "bench", model, *options)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def print_sgemm(folder: Path) -> bool:
    """Both sides' times are the device's, without the transfers."""
    module, (x,) = build(SGEMM)
    module, x = module.cuda(), x.cuda()
    peer = median_ms({0: lambda: ([module(x) for _ in range(4)], torch.cuda.synchronize())})[0] / 4
    for backend in BACKENDS:
        trace = folder / "trace.json"
        options = ["--backend", backend, "--strict", "--cache", folder / "cache", "--runs", 15]
        whole = bench(export(SGEMM, folder), *options, "--profile", trace)["median_ms"]
        events = json.loads(trace.read_text())["traceEvents"]
        ours = median(event["dur"] for event in events if "gemm" in event["name"]) / 1e3
        print(
            f"SGEMM on {backend}: {ours:.2f} ms, {peer / ours:.0%} of the speed of cuBLAS"
            f" ({peer:.2f} ms); {whole:.2f} ms with the transfers"
        )
    return check(runs_of(SGEMM, [*OURS[:2], PEERS[0]], folder), "SGEMM")


def print_int8(path: Path, folder: Path) -> bool:
    """The corpus's quantized MobileNet v2, beside torchvision's in f32."""
    reference = tenon.load(path, backends="ref")
    (info,) = reference.inputs
    pixels = info.quantize(np.random.default_rng(0).uniform(-1, 1, (1, 224, 224, 3)))
    (expected,) = reference.run(pixels)
    is_right = True
    for column in OURS[:2]:
        (floats,) = runs_of(Network("mobilenet_v2", 1), [column], folder).values()
        codes = on_tenon(load(path, column, folder), [pixels])
        times = median_ms({"f32": floats, "int8": codes})
        is_exact = np.array_equal(codes(), expected)
        print(
            f"MobileNet v2 on {column.engine}: int8 {times['int8']:.3f} ms,"
            f" f32 {times['f32']:.3f} ms{'' if is_exact else '; WRONG'}"
        )
        is_right &= is_exact
    return is_right


def print_start(path: Path) -> None:
    reports = [bench(path, "--runs", 1) for _ in range(5)]
    start = median(report["load_ms"] + report["first_run_ms"] for report in reports)
    print(f"MNIST with default options: {start:.1f} ms to its first result")


def print_decoding(folder: Path) -> None:
    for backend in BACKENDS:
        speeds = decoder_speeds(backend, folder, cache=folder / "cache")
        print(
            f"4-bit decoder of 135M weights on {backend}: {speeds.decoding:,.0f} tokens a second,"
            f" and {speeds.prompt:,.0f} in the prompt"
        )


def networks_of(words: list[str]) -> list[Network]:
    rows = (word.partition(":") for word in words if word not in EXTRAS)
    return [Network(kind, int(n)) for kind, _, batches in rows for n in (batches or "1").split(",")]


def prepare(networks: list[Network], folder: Path) -> None:
    """Exports and compiles on all cores, before this process starts a driver."""
    processes = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(processes, torch.set_num_threads, (1,)) as pool:
        paths = pool.starmap(export, [(network, folder) for network in networks], 1)
        pool.starmap(compile_kernels, [(p, column, folder) for p in paths for column in OURS], 1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        metavar="ROW",
        default=[*ROWS.split(), *EXTRAS],
        help="bert or a classifier of torchvision, with its batches. Default: %(default)s",
    )
    add("--keep", type=Path, metavar="DIR", help="keeps the exports and kernels for the next time")
    add("--webgpu", action="store_true", help="adds ONNX Runtime, with onnxruntime-ep-webgpu")
    arguments = parser.parse_args()
    rows = arguments.rows
    networks = networks_of(rows)
    corpus = SHARED / "corpus" / "models"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        prepare(networks + [SGEMM] * ("sgemm" in rows), folder)
        torch.set_grad_enabled(False)
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
        columns = OURS + PEERS + [WEBGPU] * arguments.webgpu
        is_right = not networks or print_table(networks, columns, folder)
        if "sgemm" in rows:
            is_right &= print_sgemm(folder)
        if not corpus.is_dir():
            print(f"Without the corpus in {SHARED}, int8 and start are left out")
            rows = [row for row in rows if row not in ("int8", "start")]
        if "int8" in rows:
            is_right &= print_int8(corpus / "mobilenet_v2_224_int8.tflite", folder)
        if "start" in rows:
            print_start(corpus / "mnist.onnx")
        if "decoding" in rows:
            print_decoding(folder)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
