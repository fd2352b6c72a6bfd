"""The package as pip installs it, in new virtual environments outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from harness import BUILD, ROOT, corpus, require
from PIL import Image
from python_manual import is_a_cat, programs, run_program

pytestmark = pytest.mark.long


class Environment:
    """A new virtual environment, which is active for the commands that it runs."""

    def __init__(self, directory, *requirements):
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        self.directory = directory
        self.python = directory / "bin/python"
        self.variables = {**os.environ, "PATH": f"{directory}/bin:{os.environ['PATH']}"}
        del self.variables["PYTHONPATH"]
        self("pip", "install", *requirements)

    def __call__(self, *command):
        result = subprocess.run(
            command, cwd=self.directory, env=self.variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def classifies(self, directory):
        return is_a_cat(run_program(self.python, programs()[0], directory, self.variables))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", directory, ROOT]
    subprocess.run(command, check=True)
    (path,) = directory.glob("tenon-*-cp311-abi3-*.whl")
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    requirements = ROOT / "tests/sdk/python/requirements.txt"
    return Environment(tmp_path_factory.mktemp("venv"), wheel, "--requirement", requirements)


def test_the_wheel_is_typed_and_does_not_refer_to_the_checkout(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        assert {"tenon/py.typed", "tenon/_native.pyi", "tenon/include/tenon/kit.h"} <= set(names)
        assert [name for name in names if bytes(ROOT) in archive.read(name)] == []


def test_five_lines_classify_a_picture_with_the_wheel(installed, tmp_path):
    assert installed.classifies(tmp_path)


def test_the_command_finds_every_plugin_inside_the_package(installed):
    found = json.loads(installed("tenon", "backends", "--json"))
    assert found["rejected"] == []
    paths = [plugin["path"] for plugin in found["backends"] + found["readers"]]
    assert all(path.startswith(str(installed.directory)) for path in paths)
    built = {path.name for path in BUILD.glob("lib/tenon/*.so")} - {"libtenon-isolate.so"}
    assert {os.path.basename(path) for path in paths} >= built


def test_a_backend_is_built_with_the_wheels_sdk_and_runs_from_python(installed):
    installed("sh", "-ec", "tenon new acme; cd acme; cmake -B build; cmake --build build")
    plugin = "acme/build/libtenon-acme.so"
    assert (
        json.loads(installed("tenon", "conform", plugin, "--level=quick", "--json"))["passed"] > 0
    )
    script = f"""
import sys, tenon
model = tenon.load(sys.argv[1], "acme", "{plugin}", isolate=True)
print(*(node.op for node in model.plan().nodes if node.backend == "acme"))
"""
    printed = installed("python", "-c", script, corpus() / "models/resnet8_fp32.tflite")
    assert printed.split() == ["binary"] * 3


def test_a_backend_that_pip_builds_and_installs_is_found(installed):
    installed("tenon", "new", "loops", "--template", "primitives")
    installed("pip", "install", "./loops")
    script = "import sys, tenon; print(tenon.load(sys.argv[1], 'loops').plan().nodes[0].backend)"
    assert installed("python", "-c", script, corpus() / "models/mnist.onnx") == "loops\n"
    installed("tenon", "plan", "demo", "--backend", "loops", "--strict")
    installed("pip", "uninstall", "--yes", "tenon-loops-backend")
    assert "loops" not in installed("tenon", "backends")


def test_ray_gives_the_results_of_one_process_with_loopback_alone(installed, tmp_path):
    private = ["unshare", "--map-root-user", "--net"]
    has_namespaces = subprocess.run([*private, "true"]).returncode == 0
    require(has_namespaces and shutil.which("ip"), "network namespaces and iproute2")
    for path in (corpus() / "inputs").glob("*.png"):
        for angle in range(0, 360, 45):
            Image.open(path).rotate(angle).save(tmp_path / f"{path.stem}_{angle}.bmp")
    model = corpus() / "models/mobilenet_v2_224_uint8.tflite"
    example = ["python", ROOT / "sdk/python/examples/score_folder.py", model, tmp_path]
    alone = installed(*example, "--workers", "0")
    assert installed(*private, "sh", "-ec", 'ip link set lo up; "$@"', "sh", *example) == alone
    best = {row["picture"]: row["class"] for row in map(json.loads, alone.splitlines())}
    assert len(best) == len(list(tmp_path.iterdir()))
    labels = (corpus() / "inputs/imagenet_labels.txt").read_text().splitlines()
    assert is_a_cat(labels[best["chelsea_0.bmp"]])


def test_five_lines_classify_a_picture_after_installing_from_a_git_url(tmp_path):
    require((ROOT / ".git").exists(), "a git checkout")
    environment = Environment(tmp_path / "venv", f"git+{ROOT.as_uri()}", "pillow")
    assert environment.classifies(tmp_path)
    assert json.loads(environment("tenon", "backends", "--json"))["rejected"] == []
