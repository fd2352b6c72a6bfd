"""Times a model in LiteRT or ONNX Runtime, and reports as `tenon bench` does.

It is a process of its own, so that its memory can be measured and its idle threads cannot spin
while Tenon is timed. Only the peer's own run call is timed: inputs are bound beforehand.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

MIN_RUNS = 5
MAX_RUNS = 10_000


@dataclass
class Session:
    prepare: Callable[[], None]
    run: Callable[[], None]
    outputs: Callable[[], list[NDArray[Any]]]


Loader = Callable[[Path, Sequence[NDArray[Any]], int], Session]


def import_litert() -> Loader:
    from ai_edge_litert.interpreter import Interpreter

    def load(model: Path, inputs: Sequence[NDArray[Any]], threads: int) -> Session:
        # The default op resolver applies the XNNPACK delegate.
        interpreter = Interpreter(model_path=str(model), num_threads=threads)
        interpreter.allocate_tensors()
        slots = [entry["index"] for entry in interpreter.get_input_details()]

        def prepare() -> None:
            for slot, value in zip(slots, inputs, strict=True):
                interpreter.set_tensor(slot, value)

        def outputs() -> list[NDArray[Any]]:
            return [interpreter.get_tensor(e["index"]) for e in interpreter.get_output_details()]

        return Session(prepare, interpreter.invoke, outputs)

    return load


def import_onnxruntime() -> Loader:
    import onnxruntime

    def load(model: Path, inputs: Sequence[NDArray[Any]], threads: int) -> Session:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        for entry, value in zip(session.get_inputs(), inputs, strict=True):
            binding.bind_cpu_input(entry.name, value)
        for entry in session.get_outputs():
            binding.bind_output(entry.name)
        return Session(
            lambda: None, lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu
        )

    return load


def peak_rss_mb() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def time_run_ms(session: Session) -> float:
    session.prepare()
    start = time.perf_counter()
    session.run()
    return (time.perf_counter() - start) * 1e3


def time_runs_ms(session: Session, seconds: float) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < MIN_RUNS or (len(times) < MAX_RUNS and time.perf_counter() < deadline):
        times.append(time_run_ms(session))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("-i", dest="inputs", type=Path, action="append", default=[])
    parser.add_argument("-o", dest="directory", type=Path, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    arguments = parser.parse_args()

    load = import_litert() if arguments.model.suffix == ".tflite" else import_onnxruntime()
    start_rss_mb = peak_rss_mb()
    inputs = [np.load(path) for path in arguments.inputs]
    start = time.perf_counter()
    session = load(arguments.model, inputs, arguments.threads)
    load_ms = (time.perf_counter() - start) * 1e3
    first_run_ms = time_run_ms(session)
    times = time_runs_ms(session, arguments.seconds)
    report = {
        "median_ms": float(np.median(times)),
        "min_ms": min(times),
        "load_ms": load_ms,
        "first_run_ms": first_run_ms,
        "peak_rss_mb": peak_rss_mb(),
        "start_rss_mb": start_rss_mb,
        "runs": len(times),
    }
    for index, output in enumerate(session.outputs()):
        np.save(arguments.directory / f"output_{index}.npy", output)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
