"""`tenon backends`, and what each command does about a bad plugin."""

import json
import os
import subprocess

import numpy as np
import pytest
from harness import BUILD, ROOT, tenon

from .support import identity, refusal, save_array

REF = BUILD / "lib" / "tenon" / "libtenon-ref.so"
ELF_MACHINE = slice(18, 20)
RISC_V = 243

REASONS = {
    "text.so": "not a shared library",
    "truncated.so": "truncated",
    "no_entry.so": "tn_plugin_entry",
    "other_cpu.so": "was built for",
    "other_abi.so": "ABI 2.0",
    "lacks_library.so": "libq.so.6",
}


def compile_library(path, source):
    include = f"-I{ROOT / 'core' / 'include'}"
    command = ["cc", "-shared", "-fPIC", include, "-o", path, "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugins")
    ref = REF.read_bytes()
    other_cpu = bytearray(ref)
    other_cpu[ELF_MACHINE] = RISC_V.to_bytes(2, "little")
    (directory / "text.so").write_text("This is no library.\n" * 10)
    (directory / "truncated.so").write_bytes(ref[: len(ref) // 4])
    (directory / "other_cpu.so").write_bytes(other_cpu)
    (directory / "lacks_library.so").write_bytes(ref.replace(b"libc.so.6", b"libq.so.6"))
    compile_library(directory / "no_entry.so", "int answer = 42;")
    compile_library(
        directory / "other_abi.so",
        """#include <tenon/plugin.h>
        static const tn_plugin plugin = {sizeof plugin, .abi_major = 2, .id = "future"};
        const tn_plugin* tn_plugin_entry(void) { return &plugin; }""",
    )
    return directory


def registry(*arguments, **options):
    return json.loads(tenon("backends", "--json", *arguments, **options).stdout)


def test_the_built_plugins_are_listed():
    found = registry()
    (ref,) = (backend for backend in found["backends"] if backend["id"] == "ref")
    assert len(ref["devices"]) == 1
    assert {"onnx", "tflite"} <= {reader["id"] for reader in found["readers"]}
    assert found["rejected"] == []
    assert f"device 0: {ref['devices'][0]['name']}" in tenon("backends").stdout


def test_each_bad_plugin_is_listed_with_its_reason(bad):
    environment = os.environ | {"TENON_PLUGIN_PATH": str(bad)}
    found = registry(env=environment)
    reasons = {os.path.basename(file["path"]): file["reason"] for file in found["rejected"]}
    assert reasons.keys() == REASONS.keys()
    for name, words in REASONS.items():
        assert words in reasons[name]
    assert found["backends"] == registry()["backends"]
    text = tenon("backends", env=environment).stdout
    assert all(reason in text for reason in reasons.values())


def test_bad_plugins_on_the_path_do_not_stop_a_run(bad, tmp_path):
    x = save_array(tmp_path / "x.npy", np.float32([1, 3]))
    environment = os.environ | {"TENON_PLUGIN_PATH": str(bad)}
    assert "mean 2" in tenon("run", identity(tmp_path, [2]), "-i", x, env=environment).stdout


@pytest.mark.parametrize("name", [*REASONS, "missing.so"])
def test_a_bad_plugin_that_was_asked_for_is_an_error(name, bad):
    line = refusal("info", "demo", "--plugin", name, cwd=bad)
    assert name in line
    assert REASONS.get(name, "No such file") in line


def test_of_two_plugins_with_one_id_the_first_wins(tmp_path):
    copy = tmp_path / "copy.so"
    copy.write_bytes(REF.read_bytes())
    found = registry("--plugin", copy)
    assert [entry["path"] for entry in found["backends"] if entry["id"] == "ref"] == [str(copy)]
    (rejected,) = found["rejected"]
    assert os.path.samefile(rejected["path"], REF)
    assert 'repeats the id "ref"' in rejected["reason"]


def test_the_working_directory_is_not_searched(bad):
    assert registry(cwd=bad)["rejected"] == []


def test_a_path_that_is_not_utf8_keeps_the_json_valid(tmp_path):
    (tmp_path / os.fsdecode(b'caf\xe9 "1".so')).write_text("no library")
    (rejected,) = registry("--plugin", tmp_path, errors="surrogateescape")["rejected"]
    assert rejected["path"].endswith('caf\ufffd "1".so')
