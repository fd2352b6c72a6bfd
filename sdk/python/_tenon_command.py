"""The `tenon` command of a Python installation. It is outside the package, which imports NumPy."""

import os
import signal
import sys


def main() -> None:
    """Becomes the program that is inside the package."""
    program = os.path.join(os.path.dirname(__file__), "tenon", "bin", "tenon")
    if not os.path.exists(program):
        sys.exit(
            "tenon: this package was built without the command. "
            "Install libjansson-dev and pkgconf, and build it again."
        )
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])
