"""Usage: PYTHONPATH=tests/support python -m tests.fuzz.seeds DIRECTORY

Writes the first inputs of each fuzz target into DIRECTORY/TARGET.
"""

import io
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import soundfile
from harness import BUILD
from onnx import helper, numpy_helper

from ..plugins.onnx import staged_models as staged_onnx
from ..plugins.onnx.support import model_of, node, real
from ..plugins.tflite import staged_models as staged_tflite
from ..plugins.tflite.cases import CASES
from ..plugins.tflite.cases_stateful import loop
from ..plugins.tflite.generator import model_bytes

PROGRAMS = BUILD / "tests" / "fuzz" / "bin"
ONNX_TESTS = Path("/usr/share/libonnx-testdata/data")
LARGEST = 8000
TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "bool"]
# Bodies for `staged_onnx.model_of`.
SELECTIONS = {
    "non zero": "places = NonZero (flags)  y = Add (places, one)",
    "unique": "y, firsts, inverse, counts = Unique <axis = 0> (flags)",
    "compress": "kept = Reshape (is_positive, any)  y = Compress (x, kept)",
    "suppression": """
        turned = Transpose (x)
        scores = Unsqueeze (turned, first)
        highest = ReduceMax (x, any)
        corners = Concat <axis = 1> (x, highest)
        boxes = Unsqueeze (corners, first)
        most = ReduceSum <keepdims = 0> (flags)
        half = Constant <value = float {0.5}> ()
        y = NonMaxSuppression (boxes, scores, most, half, nought)""",
}
ENDLESS = """
    y = Loop (, yes, x) <body = b (int64 i, bool c, float[] v) => (bool c, float[] v) {}>"""


def tflite_seeds():
    for case in CASES:
        yield case.name, model_bytes(*case.subgraphs)
    for make in staged_tflite.MODELS:
        yield f"staged-{make.__name__}", staged_tflite.content_of(make)


def with_constant_operands(path):
    """ONNX's node tests feed every operand, but models keep all but the first as initializers."""
    model = onnx.load(path)
    given = {each.name for each in model.graph.initializer}
    for index, declared in reversed(list(enumerate(model.graph.input))[1:]):
        data = path.parent / "test_data_set_0" / f"input_{index}.pb"
        if declared.type.HasField("tensor_type") and declared.name not in given and data.exists():
            model.graph.initializer.append(onnx.load_tensor(data))
            model.graph.initializer[-1].name = declared.name
            del model.graph.input[index]
    return model


def function_model():
    body = [node("Relu", "a", "b"), node("LeakyRelu", "b", "c")]
    body[1].attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    opsets = [helper.make_opsetid("", 21)]
    function = helper.make_function("local", "F", ["a"], ["c"], body, opsets, ["alpha"])
    return model_of([node("local.F", "x", alpha=0.5)], {"x": real(2, 3)}, functions=[function])


def qdq_model():
    constants = {"s": np.float32(0.1), "z": np.uint8(3), "w": np.ones((2, 2, 1, 1), np.uint8)}
    nodes = [
        node("QuantizeLinear", "x s z", "q"),
        node("DequantizeLinear", "q s z", "d"),
        node("DequantizeLinear", "w s z", "v"),
        node("Conv", "d v", "c"),
        node("QuantizeLinear", "c s z"),
    ]
    return model_of(nodes, {"x": real(1, 2, 3, 3)}, constants)


def onnx_seeds():
    yield "function", function_model().SerializeToString()
    yield "qdq", qdq_model().SerializeToString()
    for name, body in (staged_onnx.GRAPHS | SELECTIONS).items():
        yield f"staged-{name.replace(' ', '-')}", staged_onnx.model_of(body).SerializeToString()
    for path in sorted(ONNX_TESTS.glob("*/*/model.onnx")):
        yield path.parent.name, with_constant_operands(path).SerializeToString()


def array_seeds():
    layouts = itertools.cycle(itertools.product("<>", "CF", (1, 2, 3)))
    for dtype, shape in itertools.product(TYPES, [(), (0, 2), (2, 3, 2)]):
        values = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
        endian, order, version = next(layouts)
        saved = io.BytesIO()
        stored = values.astype(values.dtype.newbyteorder(endian), order)
        np.lib.format.write_array(saved, stored, (version, 0))
        raw = numpy_helper.from_array(values)
        typed = helper.make_tensor("t", raw.data_type, shape, values.ravel())
        name = f"{dtype}-rank{len(shape)}"
        yield f"{name}.npy", saved.getvalue()
        yield f"{name}-raw.pb", raw.SerializeToString()
        yield f"{name}-typed.pb", typed.SerializeToString()
    for save in (np.savez, np.savez_compressed):
        saved = io.BytesIO()
        save(saved, np.arange(6), named=np.eye(2, dtype=np.float32))
        yield f"{save.__name__}.npz", saved.getvalue()


def audio_seeds():
    for kind in ("WAV", "RF64", "W64", "AIFF", "AU", "NIST", "OGG", "MP3"):
        saved = io.BytesIO()
        soundfile.write(saved, np.sin(np.arange(800)), 8000, format=kind)
        yield kind, saved.getvalue()


def labels_seeds():
    yield "plain", b"background\r\nant\r\n\r\nbee"
    yield "numbered", b'id,name\n1,"ant"\n# note\n3: bee\n4 cat\n'
    yield "trailing", b"ant,1\nbee 0\n"
    yield "list", b'{"categories": ["ant", [1, "bee"], {"id": 3, "name": "cat"}]}'
    yield "map", b'{"id2label": {"0": "ant", "1": ["n01", "bee"]}}'
    yield "inverse", b'{"ant": 1, "bee": "0"}'


def plan_seeds():
    entry = {"dispatch": "ane", "supported": ["cpu", "ane"], "cost": 0.75}
    yield "core-ml", json.dumps({"1_conv": entry, "2_relu": entry | {"cost": None}}).encode()


def cache_seeds():
    """See targets/cache.c. Timings are doubles, in nanoseconds."""
    for kind, length in itertools.product(range(3), (0, 5, 16)):
        timings = np.full(length, 100.0 * kind).tobytes()
        yield f"kind{kind}-length{length}", bytes([kind]) + timings


def tuning_seeds():
    own = b'tenon-tuning 1\n# note\ncl "GPU \\"2\\"\\x0A" gemm/8x8 measured lws=4,4,1 tile="a b"\n'
    yield "own", own + b'@cltuner "" add_MP2 unmeasured lws=0,0,0 wbsm=-1 # beside\n# last\n'
    yield "cltuner", b"\xef\xbb\xbftitle\r\n\r\ngemm_MP2;4;2;1\r\ngemm_MP2;0;0;0"
    yield "joined", b'lws wbsm\n"pool_MP2";4;2;1;-3\nlws\nadd_MP2;1;1;8\n' + own


WRITERS = {
    "array": array_seeds,
    "audio": audio_seeds,
    "cache": cache_seeds,
    "labels": labels_seeds,
    "onnx": onnx_seeds,
    "plan": plan_seeds,
    "tflite": tflite_seeds,
    "tuning": tuning_seeds,
}


def write_seeds(directory):
    subprocess.run([PROGRAMS / "fuzz-graph-seeds", directory], check=True)
    for target, seeds in WRITERS.items():
        (directory / target).mkdir(parents=True, exist_ok=True)
        for name, content in seeds():
            if len(content) <= LARGEST:
                (directory / target / name.replace("/", "-")).write_bytes(content)
    # These are apart from the other models, which tests also run to their end.
    (directory / "onnx/endless").write_bytes(staged_onnx.model_of(ENDLESS).SerializeToString())
    (directory / "tflite/endless").write_bytes(model_bytes(*loop(1, step=0)))


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
