"""Records TensorFlow 2.19.1's results for the cases where LiteRT's kernels round differently.

Tenon's quantized arithmetic is TensorFlow's, which is too large to install for the tests. So
recorded.json holds two digests for each such case: of its model and inputs, and of TensorFlow's
outputs. After changing a case, run this from the project's root:

    python -m tests.plugins.tflite.recorded PYTHON_WITH_TENSORFLOW
"""

import hashlib
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

from .cases import CASES
from .generator import model_bytes
from .oracle import invoke, reference

RECORD = Path(__file__).with_suffix(".json")
# The ops whose multiplier or rounding LiteRT has changed.
OPS = ("BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
OPS += ("LEAKY_RELU", "MUL", "PRELU", "RELU")

RUN_IN_TENSORFLOW = """
import pickle, sys, tensorflow as tf
assert tf.__version__ == "2.19.1"
kernels, results = tf.lite.experimental.OpResolverType.BUILTIN_REF, []
for content, inputs in pickle.load(sys.stdin.buffer):
    model = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    model.allocate_tensors()
    for details, value in zip(model.get_input_details(), inputs):
        model.set_tensor(details["index"], value)
    model.invoke()
    results.append([model.get_tensor(details["index"]) for details in model.get_output_details()])
pickle.dump(results, sys.stdout.buffer)
"""


def digest(parts):
    return hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts)).hexdigest()[:16]


def digest_of_case(case):
    return digest([model_bytes(*case.subgraphs), *case.inputs])


def record(python):
    cases = [case for case in CASES if case.name.startswith(OPS)]
    cases = [case for case in cases if case.subgraphs[0].outputs[0].scale is not None]
    questions = [(model_bytes(*case.subgraphs), case.inputs) for case in cases]
    answers = subprocess.check_output(
        [python, "-c", RUN_IN_TENSORFLOW], input=pickle.dumps(questions)
    )
    differing = {
        case.name: f"{digest_of_case(case)} {digest(answer)}"
        for case, (content, inputs), answer in zip(
            cases, questions, pickle.loads(answers), strict=True
        )
        if digest(answer) != digest(invoke(reference(content), inputs))
    }
    RECORD.write_text(json.dumps(differing, indent=2) + "\n")


if __name__ == "__main__":
    record(sys.argv[1])
