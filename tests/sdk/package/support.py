"""The package, unpacked outside the checkout, and a shell that has nothing else of Tenon."""

import os
import shutil
import subprocess

from harness import BUILD, require
from manual_pages import run_script


class Shell:
    """Runs commands with only the unpacked package to find Tenon in."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.tenon = (prefix / "bin/tenon",)
        self.environment = {
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
            "CFLAGS": "-Wall -Wextra -Wno-missing-field-initializers -Werror",
        }
        self.environment["CXXFLAGS"] = "-Wall -Wextra -Wpedantic -Werror"
        if shutil.which("ninja"):
            self.environment["CMAKE_GENERATOR"] = "Ninja"

    def __call__(self, script, directory):
        return run_script(script, directory, self.environment)


def pack(generator, directory):
    command = ["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", directory]
    subprocess.run(command, check=True, capture_output=True)
    return next(path for path in directory.glob("tenon*") if path.is_file())


def unpack(directory):
    shutil.unpack_archive(pack("TGZ", directory), directory / "unpacked")
    return Shell(next((directory / "unpacked").iterdir()).rename(directory / "moved"))


def require_cross_compiler():
    require(shutil.which("aarch64-linux-gnu-gcc"), "gcc-aarch64-linux-gnu")
