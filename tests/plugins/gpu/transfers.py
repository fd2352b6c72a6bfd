"""Runs a model that negates each of its inputs, in new memory each time, and checks the results.

Usage: transfers.py MODEL BACKEND THREADS CONTEXTS. It is a program of its own so that a spy can be
preloaded. The contexts take turns, and the line STEP goes to the spy's log before and after a run.
"""

import os
import sys

import numpy as np

STEP = "step"
TURNS = 3


def mark():
    with open(os.environ["SPY_LOG"], "a") as log:
        print(STEP, file=log)


def main(path, backend, threads, context_count):
    import tenon  # The test itself does not load the library.

    options = {f"{backend}.family": "nvidia"}
    model = tenon.load(path, [backend], strict=True, threads=int(threads), options=options)
    contexts = [model.context() for _ in range(int(context_count))]
    rng = np.random.default_rng(0)
    for context in contexts * TURNS:
        # No input is aligned to more than its elements.
        inputs = [rng.random(info.shape[0] + 1, np.float32)[1:] for info in model.inputs]
        expected = [-x for x in inputs]
        mark()
        results = context.run(*inputs)
        mark()
        for x, y, wanted in zip(inputs, results, expected, strict=True):
            assert np.array_equal(y, wanted) and np.array_equal(x, -wanted)


if __name__ == "__main__":
    main(*sys.argv[1:])
