"""A backend project on its way to users: installed, as a .deb, and as a wheel."""

import importlib.util
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, corpus, require

from .support import Shell, require_cross_compiler

# The second has all that an id may have, and that the name of a package may not.
TEMPLATES = {"acme": "minimal", "Loops_2-": "primitives"}
DEBIAN_NAMES = {"acme": "tenon-acme-backend", "Loops_2-": "tenon-loops-2--backend"}


@pytest.fixture(scope="module", params=TEMPLATES)
def project(request, shell, tmp_path_factory):
    """Its build is of the module's package, which nothing is installed into."""
    name = request.param
    directory = tmp_path_factory.mktemp("project") / "my backends é"
    directory.mkdir()
    shell(f"tenon new {name} --template {TEMPLATES[name]}", directory)
    shell("cmake -B build && cmake --build build", directory / name)
    return directory / name


def found(shell, directory):
    """The path of each backend, by id."""
    report = json.loads(shell("tenon backends --json", directory))
    return {backend["id"]: Path(backend["path"]) for backend in report["backends"]}


def test_an_installed_plugin_is_found(project, own_shell):
    assert project.name not in found(own_shell, project)
    own_shell(f"cmake --install build --prefix {own_shell.prefix}", project)
    assert found(own_shell, project)[project.name].parent == own_shell.prefix / "lib/tenon"


def prefix_of(build):
    return (build / "CMakeCache.txt").read_text().split("CMAKE_INSTALL_PREFIX:PATH=")[1].split()[0]


def test_the_prefix_is_tenons_unless_one_is_given(shell, tmp_path):
    shell("tenon new acme", tmp_path)
    # CMake tells of a default prefix only in its first run.
    shell("! cmake -S acme -B first -DCMAKE_DISABLE_FIND_PACKAGE_Tenon=ON", tmp_path)
    shell("cmake -S acme -B first -DCMAKE_DISABLE_FIND_PACKAGE_Tenon=OFF", tmp_path)
    assert prefix_of(tmp_path / "first") == str(shell.prefix)
    shell("cmake -S acme -B first -DCMAKE_INSTALL_PREFIX=/usr/local", tmp_path)
    assert prefix_of(tmp_path / "first") == "/usr/local"


def test_a_plugin_for_another_processor_is_not_installed_into_this_tenon(shell, tmp_path):
    require_cross_compiler()
    (tmp_path / "board.cmake").write_text(
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR aarch64)\n"
        "set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)\n"
        "set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)\n"
        "set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)\n"
    )
    options = f"--toolchain $PWD/board.cmake -DTenon_DIR={shell.prefix}/lib/cmake/Tenon"
    shell(f"tenon new acme && cmake -S acme -B board {options}", tmp_path)
    assert prefix_of(tmp_path / "board") == str(tmp_path / "board/staging")


def test_the_debian_package_has_only_the_plugin_and_fits_tenons(project, own_shell, tmp_path):
    require(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "dpkg-dev and file")
    # In the C locale, CPack cannot write below a folder whose name is not ASCII.
    own_shell(f"cpack --config build/CPackConfig.cmake -B {tmp_path}", project)
    (package,) = tmp_path.glob("*.deb")
    name, depends = own_shell(
        f"dpkg-deb -W --showformat='${{Package}};${{Depends}}' {package}", project
    ).split(";")
    assert name == DEBIAN_NAMES[project.name]
    assert {"tenon", "libc6"} <= {part.split()[0] for part in depends.split(",")}
    root = tmp_path / "root"
    own_shell(f"dpkg-deb --extract {package} {root}", project)
    files = [str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()]
    assert files == [f"usr/lib/tenon/libtenon-{project.name}.so"]
    shutil.copytree(root / "usr", own_shell.prefix, dirs_exist_ok=True)
    assert project.name in found(own_shell, project)


@pytest.fixture(scope="module")
def wheel(project, shell):
    require(importlib.util.find_spec("scikit_build_core"), "scikit-build-core")
    shell(f"{sys.executable} -m pip wheel --no-build-isolation --no-index .", project)
    (path,) = project.glob("*-0.1.0-py3-none-linux_*.whl")
    return path


@pytest.fixture
def environment(shell, tmp_path_factory):
    """A shell in a new virtual environment, which has the package laid out as its wheel has it.

    Building that wheel is a build of the whole project, so tests/sdk/python does it as a long test.
    """
    require((BUILD / "python/tenon").exists(), "the Python package, which needs python3-dev")
    directory = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory], check=True)
    (packages,) = directory.glob("lib/python3*/site-packages")
    shutil.copytree(shell.prefix, packages / "tenon", symlinks=True)
    outside = shutil.ignore_patterns("bin", "lib", "__pycache__")
    shutil.copytree(BUILD / "python", packages, ignore=outside, dirs_exist_ok=True)
    # For NumPy and pip.
    (packages / "tests.pth").write_text(
        "\n".join(it for it in sys.path if it.endswith("-packages"))
    )
    command = directory / "bin/tenon"
    command.write_text(f"#!{directory}/bin/python\nfrom _tenon_command import main\nmain()\n")
    command.chmod(0o755)
    return Shell(directory)


def backends_in_python(environment, backend, directory):
    """The files of the plugins that Python has loaded once `backend` has got a node."""
    (directory / "load.py").write_text(f"""
import sys, tenon
model = tenon.load(sys.argv[1], "{backend}")
assert "{backend}" in [node.backend for node in model.plan().nodes]
print(open("/proc/self/maps").read())""")
    model = corpus() / "models/resnet8_fp32.tflite"
    return environment(f"python load.py {model}", directory)


def test_the_wheel_has_only_the_plugin(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = [name for name in archive.namelist() if ".dist-info/" not in name]
    assert files == [f"tenon_plugins/libtenon-{wheel.parent.name}.so"]


def test_a_plugin_that_pip_installed_is_found_with_no_option(wheel, environment, tmp_path):
    name = wheel.parent.name
    assert name not in found(environment, tmp_path)
    environment(f"python -m pip install --no-index '{wheel}'", tmp_path)
    installed = found(environment, tmp_path)[name]
    assert installed.is_relative_to(environment.prefix)
    assert str(installed) in backends_in_python(environment, name, tmp_path)
    conform = f"tenon conform {name} --filter 'elementwise_binary/f32*_0' --json"
    assert json.loads(environment(conform, tmp_path))["passed"] > 0

    # An author's new build goes before the installed one, and a broken file stops nothing.
    rebuilt = shutil.copy(installed, tmp_path / "rebuilt.so")
    for broken in (tmp_path / "broken.so", installed.with_name("broken.so")):
        broken.write_text("no library")
    environment.environment["TENON_PLUGIN_PATH"] = f"{tmp_path}/broken.so:{rebuilt}"
    assert found(environment, tmp_path)[name] == rebuilt
    loaded = backends_in_python(environment, name, tmp_path)
    assert str(rebuilt) in loaded
    assert str(installed) not in loaded
