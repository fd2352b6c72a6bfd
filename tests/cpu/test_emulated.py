"""The avx backend on a CPU that lacks its instructions."""

import json
import shutil

import pytest
from harness import TENON, require, tenon

NEHALEM = ("qemu-x86_64", "-cpu", "Nehalem", TENON)
REASON = "it needs a CPU with AVX2, FMA and F16C"


@pytest.fixture(autouse=True)
def emulator(monkeypatch):
    require(shutil.which("qemu-x86_64"), "qemu-x86_64, of the package qemu-user")
    monkeypatch.setenv("TENON_EMULATOR", " ".join(NEHALEM[:-1]))


def test_the_backend_is_listed_without_a_device():
    registry = json.loads(tenon("backends", "--json", command=NEHALEM).stdout)
    assert [entry["devices"] for entry in registry["backends"] if entry["id"] == "avx"] == [[]]
    assert REASON in tenon("backends", command=NEHALEM).stdout


def test_naming_the_backend_gives_the_reason():
    arguments = ("plan", "demo", "--backend", "avx")
    assert REASON in tenon(*arguments, command=NEHALEM).stderr
    assert REASON in tenon(*arguments, "--strict", command=NEHALEM, status=1).stderr
