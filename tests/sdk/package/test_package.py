"""The installed package, as a vendor or an application developer uses it."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import ROOT, corpus, require, run_model, tenon

from .support import pack


@pytest.fixture(scope="module")
def acme(shell, tmp_path_factory):
    directory = tmp_path_factory.mktemp("vendor") / "my backends é"
    directory.mkdir()
    shell("tenon new acme && cd acme && cmake -B build && cmake --build build", directory)
    return directory / "acme"


@pytest.fixture(scope="module")
def examples(shell, tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    shell(
        f"cmake -S {shell.prefix}/share/doc/tenon/sdk/examples && cmake --build .",
        directory,
    )
    return directory


def test_nothing_in_the_package_refers_to_the_checkout(shell):
    files = [path for path in shell.prefix.rglob("*") if path.is_file()]
    assert len(files) > 50
    assert [path for path in files if bytes(ROOT) in path.read_bytes()] == []


def test_the_plugins_are_found_beside_the_moved_library(shell, tmp_path):
    found = json.loads(shell("tenon backends --json", tmp_path))
    assert "ref" in [backend["id"] for backend in found["backends"]]
    assert found["rejected"] == []


def test_the_generated_backend_is_one_short_file_and_one_library(acme):
    assert [path.name for path in acme.glob("*.c")] == ["acme.c"]
    assert len((acme / "acme.c").read_text().splitlines()) <= 120
    assert [path.name for path in acme.rglob("*.so")] == ["libtenon-acme.so"]


def test_the_generated_backend_conforms(shell, acme):
    report = json.loads(shell("tenon conform build/libtenon-acme.so --level quick --json", acme))
    assert report["failed"] == 0
    assert report["layers"]["elementwise_binary"]["passed"] > 0


def test_the_generated_backend_runs_the_additions_of_resnet8(shell, acme, tmp_path):
    model = corpus() / "models/resnet8_fp32.tflite"
    case = corpus() / "expected/resnet8_fp32.tflite"
    options = ["--plugin", acme / "build/libtenon-acme.so", "--backend", "acme"]
    (scores,) = run_model(model, [case / "input_0.npy"], tmp_path, *options, command=shell.tenon)
    np.testing.assert_allclose(scores, np.load(case / "output_0.npy"), atol=2e-4)
    plan = json.loads(tenon("plan", model, "--json", *options, command=shell.tenon).stdout)
    assert [node["op"] for node in plan.values() if node["dispatch"] == "acme"] == ["binary"] * 3


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ('a"b', 2, "is no backend id"),
        ("../up", 2, "is no backend id"),
        ("ref", 1, "is taken by"),
        ("mine", 1, "File exists"),
    ],
)
def test_new_refuses_a_bad_name_and_overwrites_nothing(name, status, cause, tmp_path):
    (tmp_path / "mine").mkdir()
    assert cause in tenon("new", name, status=status, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["mine"]


def test_a_live_runtime_loads_a_rebuilt_plugin(shell, examples, tmp_path):
    build = "cc -shared -fPIC live.c -o live.so $(pkg-config --cflags --libs tenon-plugin)"
    project = tmp_path / "live"
    shell(f"tenon new live && cd live && {build}", tmp_path)
    command = [examples / "tenon-example-reload", project / "live.so"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as app:
        assert app.stdout.readline() == "first build: 5 + 2 = 7\n"
        assert "Rebuild" in app.stdout.readline()
        shell(f"sed -i 's/] + b/] * b/' live.c && {build}", project)
        assert app.communicate("\n")[0] == "second build: 5 + 2 = 10\nfirst build: 5 + 2 = 7\n"
    assert app.returncode == 0


def test_the_camera_example_transfers_nothing_and_pads_a_tensor(shell, examples):
    npu = shell.prefix / "lib/tenon-examples/libtenon-npu.so"
    printed = shell(f"./tenon-example-camera {npu}", examples)
    assert printed.endswith("frame 3 gives 7\n0 bytes transferred, 1 tensor padded\n")


def test_a_static_program_needs_no_tenon_library(shell, examples):
    assert shell("./tenon-example-linked_in", examples) == "linked in: 5 + 2 = 7\n"
    assert "libtenon" not in shell("readelf -d tenon-example-linked_in", examples)


def test_all_static_plugins_link_into_one_program(shell, tmp_path):
    ids = sorted(path.stem[len("libtenon-") :] for path in shell.prefix.glob("lib/tenon/*.so"))
    declarations = "".join(f"const tn_plugin* tn_plugin_entry_{id}(void);\n" for id in ids)
    calls = "".join(f"puts(tn_plugin_entry_{id}()->id);" for id in ids)
    (tmp_path / "all.c").write_text(
        f"#include <tenon/plugin.h>\n{declarations}int main(void) {{ {calls} }}\n"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(all C)\nfind_package(Tenon REQUIRED)\n"
        "add_executable(program all.c)\ntarget_link_libraries(program Tenon::static "
        + " ".join(f"Tenon::{id}_static" for id in ids)
        + ")\n"
    )
    assert shell("(cmake -B b && cmake --build b) >&2 && b/program", tmp_path).split() == ids


def test_an_application_builds_with_pkg_config(shell, tmp_path):
    model = corpus() / "models/resnet8_fp32.tflite"
    source = shell.prefix / "share/doc/tenon/sdk/examples/classify.c"
    shell(f"cc {source} -o classify $(pkg-config --cflags --libs tenon)", tmp_path)
    (scores,) = run_model(model, [np.zeros((1, 32, 32, 3), np.float32)], tmp_path)
    printed = shell(f"LD_LIBRARY_PATH={shell.prefix}/lib ./classify '{model}'", tmp_path)
    assert printed == f"class {scores.argmax()}\n"


def test_the_api_reference_covers_every_exported_function(shell, tmp_path):
    reference = (shell.prefix / "share/doc/tenon/docs/api-reference.md").read_text()
    exported = re.findall(r" T (\w+)", shell(f"nm -D {shell.prefix}/lib/libtenon.so", tmp_path))
    assert len(exported) > 20
    assert [name for name in exported if f"{name}(" not in reference] == []


def test_the_debian_package_lists_its_libraries(shell, tmp_path):
    require(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "dpkg-dev and file")
    package = pack("DEB", tmp_path)
    assert "libjansson4" in shell(f"dpkg-deb --field {package} Depends", tmp_path)
    contents = shell(f"dpkg-deb --contents {package}", tmp_path)
    for path in ("bin/tenon-host", "lib/tenon/libtenon-ref.so", "include/tenon/kit.h"):
        assert f"./usr/{path}\n" in contents
    assert "./usr/share/man/man1/tenon.1" in contents
