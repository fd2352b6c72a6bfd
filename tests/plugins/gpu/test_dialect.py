"""The kernels are OpenCL C 1.2, also with the abilities that no driver of the tests has."""

import shutil
import subprocess

import pytest
from conformance_runs import conform
from gpu_runs import calls_in, kernel_files, spied
from harness import ROOT, require

KERNELS = ROOT / "plugins" / "common" / "gpu" / "kernels"
# OpenCL C keeps these as the names of types. Clang lets them pass, but a driver need not.
RESERVED = ["quad", "complex", "imaginary", "ulonglong"]
KHRONOS, ARM, INTEL, PTX = range(1, 5)


def clang(kernels, *flags, **macros):
    require(shutil.which("clang"), "the package clang")
    usual = {"KERNEL_NAME": "tested", "LANES": 4, "LOOSE": 0, "COOPERATIVE": 0}
    usual |= {"FAST_FMA": 1, "EXACT_DIVIDE_AND_SQRT": 0}
    usual |= {f"CONSTANT_{i}": 8 for i in range(64)} | dict.fromkeys(RESERVED, "@")
    command = ["clang", "-x", "cl", "-I", ROOT / "plugins" / "cl", "-I", KERNELS, *flags]
    command += ["-pedantic", "-Wno-keyword-macro", "-Wno-constant-logical-operand"]
    command += [f"-D{name}={value}" for name, value in (usual | macros).items()]
    return subprocess.run([*command, *kernels], capture_output=True, text=True, check=False)


def complaints(kernels, abilities, *flags, dot=ARM, subgroups=0):
    macros = dict.fromkeys(["HAS_HALF", "HAS_DOT", "HAS_INT64"], abilities)
    macros |= {"DOT_SPELLING": dot, "HAS_SUBGROUPS": subgroups, "SUBGROUP_SPELLING": subgroups}
    usual = ["-cl-std=CL1.2", "-target", "spir", "-fsyntax-only"]
    usual += ["-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"]
    return clang(kernels, *usual, *flags, **macros).stderr


def kernels_that_want(*abilities):
    kernels = kernel_files()
    return [k for k in kernels if any(f"WANTS_{each}" in k.read_text() for each in abilities)]


def test_every_kernel_compiles_with_every_ability():
    kernels = kernel_files()
    assert kernels
    assert complaints(kernels, abilities=1) == ""


@pytest.mark.parametrize("language", ["2.0", "3.0"])
def test_khronos_dot_product_and_subgroups_compile(language):
    kernels = kernels_that_want("DOT", "SUBGROUPS")
    assert kernels
    assert complaints(kernels, 1, f"-cl-std=CL{language}", dot=KHRONOS, subgroups=KHRONOS) == ""


def test_intels_subgroups_compile():
    # Only Clang's long header declares them.
    flags = ["-cl-no-stdinc", "-Xclang", "-finclude-default-header"]
    assert complaints([KERNELS / "reduce_teams.gpu"], 1, *flags, subgroups=INTEL) == ""


def test_nvidia_gets_its_own_instructions(tmp_path):
    kernel = tmp_path / "both.gpu"
    body = "store_f32(OUT0, 0, subgroup_sum(float(dot_i8(GLOBAL_X, GLOBAL_Y, GLOBAL_Z))));"
    kernel.write_text(f'#include "dialect.inc"\nKERNEL {{ {body} }}\n')
    macros = {"HAS_DOT": 1, "HAS_SUBGROUPS": 1, "DOT_SPELLING": PTX, "SUBGROUP_SPELLING": PTX}
    macros |= {"COOPERATIVE": 1, "LOCAL_SIZE_X": 64, "LOCAL_SIZE_Y": 1, "LOCAL_SIZE_Z": 1}
    built = clang([kernel], "-target", "nvptx64-nvidia-nvcl", "-O2", "-S", "-o", "-", **macros)
    assert built.stderr == ""
    assert (built.stdout.count("dp4a.s32.s32"), built.stdout.count("shfl.sync.bfly")) == (1, 5)


def test_khronos_dot_product_and_subgroups_are_used_where_a_driver_has_them(tmp_path):
    cases = "@(fully_connected/qi8_batched_1|softmax/f32_last_axis_large)"
    environment = spied(tmp_path / "calls", "extensions")
    conform("cl", "--filter", cases, "--option", "cl.family=nvidia", env=environment)
    assert {"uses dot", "uses subgroups"} <= set(calls_in(tmp_path / "calls"))


def test_abilities_that_a_compiler_refuses_are_done_without(tmp_path):
    cases = "@(fully_connected/qi8_batched_1|softmax/f32_last_axis_large)"
    environment = spied(tmp_path / "calls", "false extensions")
    report = conform("cl", "--filter", cases, "--option", "cl.family=nvidia", env=environment)
    assert (report["passed"], report["unsupported"]) == (2, 0)
    assert "refused" in calls_in(tmp_path / "calls")


@pytest.mark.parametrize("statement", ["int quad = 0;", "store_f32(OUT0, 0, 0.1);"])
def test_a_reserved_name_or_a_double_is_found(statement, tmp_path):
    kernel = tmp_path / "planted.gpu"
    kernel.write_text(f'#include "dialect.inc"\nKERNEL {{ {statement} }}\n')
    assert "planted.gpu:2" in complaints([kernel], abilities=0)
