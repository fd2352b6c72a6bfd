"""Decodes with a small model and carried caches, checking each step against ONNX Runtime.

Usage: decoding.py MODEL BACKEND [KEY=VALUE...]. It is a program of its own so that a spy can be
preloaded. It writes the line STEP to the spy's log before each step.
"""

import os
import sys

import numpy as np
from language_models import CACHES, Peer

STEP = "step"
# The caches outgrow 128 and 256 rows, from which a real GPU splits the keys.
COUNTS = [125, *[1] * 8, 3, 124, *[1] * 8]


def main(path, backend, *settings):
    import tenon  # The test itself does not load the library.

    options = dict(f"{backend}.{setting}".split("=") for setting in settings)
    model = tenon.load(path, [backend], strict=True, options=options, carry=CACHES)
    peer, rng = Peer(path), np.random.default_rng(0)
    for index, count in enumerate(COUNTS):
        with open(os.environ["SPY_LOG"], "a") as log:
            print(STEP, file=log)
        ids = rng.integers(0, 64, (1, count))
        (logits,) = model.run(peer.inputs(ids) | ({} if index else peer.caches))
        np.testing.assert_allclose(logits, peer.step(ids), 0, 1e-4, err_msg=f"step {index}")


if __name__ == "__main__":
    main(*sys.argv[1:])
