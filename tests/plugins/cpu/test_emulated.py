"""The avx backend on other CPUs than this one."""

import json
import os
import shutil

from harness import TENON, require, tenon

REASON = "it needs a CPU with AVX2, FMA and F16C"


def tenon_on(cpu, *arguments, **options):
    """Runs the command, and the child processes that it starts, on qemu's model of `cpu`."""
    require(shutil.which("qemu-x86_64"), "qemu-x86_64, of the package qemu-user")
    emulator = ("qemu-x86_64", "-cpu", cpu)
    environment = {**os.environ, "TENON_EMULATOR": " ".join(emulator)}
    return tenon(*arguments, command=(*emulator, TENON), env=environment, **options)


def device_count(cpu):
    backends = json.loads(tenon_on(cpu, "backends", "--json").stdout)["backends"]
    (avx,) = (entry for entry in backends if entry["id"] == "avx")
    return len(avx["devices"])


def test_a_cpu_that_is_neither_intels_nor_amds_is_used():
    assert device_count("Dhyana") == 1


def test_avx2_is_not_used_where_its_registers_are_not_saved():
    assert device_count("Haswell,-xsave") == 0


def test_the_backend_is_listed_without_a_device():
    assert device_count("Nehalem") == 0
    assert REASON in tenon_on("Nehalem", "backends").stdout


def test_naming_the_backend_gives_the_reason():
    arguments = ("plan", "demo", "--backend", "avx")
    assert REASON in tenon_on("Nehalem", *arguments).stderr
    assert REASON in tenon_on("Nehalem", *arguments, "--strict", status=1).stderr
