"""The kernels are OpenCL C 1.2, also with the abilities that no driver of the tests has."""

import shutil
import subprocess

import pytest
from harness import ROOT, require

KERNELS = ROOT / "plugins" / "common" / "gpu" / "kernels"
# OpenCL C keeps these as the names of types. Clang lets them pass, but a driver need not.
RESERVED = ["quad", "complex", "imaginary", "ulonglong"]


def complaints(kernels, abilities):
    require(shutil.which("clang"), "the package clang")
    macros = {"KERNEL_NAME": "tested", "LANES": 4, "LOOSE": 0, "COOPERATIVE": 0, "HAS_SUBGROUPS": 0}
    macros |= {"FAST_FMA": 1, "EXACT_DIVIDE_AND_SQRT": 0}
    macros |= dict.fromkeys(["HAS_HALF", "HAS_DOT", "HAS_INT64"], abilities)
    macros |= {f"CONSTANT_{i}": 8 for i in range(64)} | dict.fromkeys(RESERVED, "@")
    command = ["clang", "-x", "cl", "-cl-std=CL1.2", "-target", "spir", "-fsyntax-only"]
    command += ["-pedantic", "-Wno-keyword-macro", "-Wno-constant-logical-operand"]
    command += ["-Xclang", "-cl-ext=-cl_khr_fp64", "-I", ROOT / "plugins" / "cl", "-I", KERNELS]
    command += [f"-D{name}={value}" for name, value in macros.items()]
    return subprocess.run([*command, *kernels], capture_output=True, text=True, check=False).stderr


def test_every_kernel_compiles_with_every_ability():
    kernels = sorted(KERNELS.glob("*.gpu"))
    assert kernels
    assert complaints(kernels, abilities=1) == ""


@pytest.mark.parametrize("statement", ["int quad = 0;", "store_f32(OUT0, 0, 0.1);"])
def test_a_reserved_name_or_a_double_is_found(statement, tmp_path):
    kernel = tmp_path / "planted.gpu"
    kernel.write_text(f'#include "dialect.inc"\nKERNEL {{ {statement} }}\n')
    assert "planted.gpu:2" in complaints([kernel], abilities=0)
