"""Times a call from Python on one-node models: Tenon and ONNX Runtime take turns in one process.

Both compute these on the calling thread, whose processor time is taken. It needs the package
`tenon`, and fails if Tenon's call is the slower.
"""

import statistics
import sys
import time
import timeit

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import tenon

ROUNDS = 200
CALLS_PER_TURN = 200

# The op, the names of its inputs, and their length.
CASES = [("Relu", "x", 1), ("Add", "xy", 1), ("Add", "xy", 1024)]
STATEMENTS = {
    "in order": "model.run(*arrays)",
    "by name": "model.run(named)",
    "ONNX Runtime": "session.run(None, named)",
}


def one_node_model(op: str, names: str, length: int) -> bytes:
    *inputs, output = (
        helper.make_tensor_value_info(n, TensorProto.FLOAT, [length]) for n in names + "z"
    )
    graph = helper.make_graph([helper.make_node(op, list(names), ["z"])], op, inputs, [output])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def median_microseconds(op: str, names: str, length: int) -> list[float]:
    contents = one_node_model(op, names, length)
    model = tenon.load(contents)
    session = onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"])
    arrays = list(np.random.default_rng(0).normal(size=(len(names), length)).astype(np.float32))
    named = dict(zip(names, arrays, strict=True))
    np.testing.assert_array_equal(model.run(named), session.run(None, named))

    scope = {"model": model, "session": session, "arrays": arrays, "named": named}
    timers = [
        timeit.Timer(statement, timer=time.thread_time, globals=scope)
        for statement in STATEMENTS.values()
    ]
    rounds = [[timer.timeit(CALLS_PER_TURN) for timer in timers] for _ in range(ROUNDS)]
    return [statistics.median(turns) / CALLS_PER_TURN * 1e6 for turns in zip(*rounds, strict=True)]


def main() -> None:
    print(f"{'us a call':12}", *(f"{title:>12}" for title in [*STATEMENTS, "worse ratio"]))
    ratios = []
    for op, names, length in CASES:
        *ours, peer = median_microseconds(op, names, length)
        ratios.append(max(ours) / peer)
        print(f"{f'{op} of {length}':12}", *(f"{x:12.2f}" for x in [*ours, peer, ratios[-1]]))
    if max(ratios) > 1:
        sys.exit("Tenon's call is the slower.")


if __name__ == "__main__":
    main()
