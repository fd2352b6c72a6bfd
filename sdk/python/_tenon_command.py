"""The `tenon` command of a Python installation. It is outside the package, which imports NumPy."""

import os
import signal
import sys


def plugin_path() -> list[str]:
    """The folders of the plugins that pip installed, if any, behind those of TENON_PLUGIN_PATH."""
    named = [path for path in os.environ.get("TENON_PLUGIN_PATH", "").split(":") if path]
    # An empty entry of sys.path is the working directory, from which nothing loads by accident.
    entries = [entry for entry in sys.path if isinstance(entry, str) and os.path.isabs(entry)]
    folders = [os.path.join(entry, "tenon_plugins") for entry in dict.fromkeys(entries)]
    installed = [folder for folder in folders if os.path.isdir(folder)]
    return named + installed if installed else []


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
    # The variable cannot hold a path with a colon.
    if paths := [path for path in plugin_path() if ":" not in path]:
        os.environ["TENON_PLUGIN_PATH"] = ":".join(paths)
    os.execv(program, [program, *sys.argv[1:]])
