"""What the binaries need and export, and what the public headers need."""

import re
import shutil
import subprocess

import pytest
from harness import BUILD, HOST_BACKEND, require

from .builds import CURRENT as INCLUDES
from .builds import compile_with, output_of

LIBRARY = BUILD / "lib" / "libtenon.so"
PLUGINS = sorted((BUILD / "lib" / "tenon").glob("*.so"))
HEADERS = sorted(path.relative_to(root) for root in INCLUDES for path in root.rglob("*.h"))
C_RUNTIME = re.compile(r"(libc|libm|libdl|libpthread|ld-linux[-\w]*)\.so\.\d+")


def needed_libraries(binary):
    return re.findall(r"^ *NEEDED +(\S+)", output_of("objdump", "-p", binary), re.MULTILINE)


def symbols(binary, which):
    return output_of("nm", "--dynamic", "--format=just-symbols", which, binary).split()


def test_libtenon_links_only_the_c_runtime():
    libraries = needed_libraries(LIBRARY)
    assert "libc.so.6" in libraries
    assert [name for name in libraries if not C_RUNTIME.fullmatch(name)] == []


def test_libtenon_exports_exactly_what_the_headers_declare():
    text = "".join(path.read_text() for path in INCLUDES[0].rglob("*.h"))
    declared = set(re.findall(r"^TN_API [^(]*?(tn_\w+)\(", text, re.MULTILINE))
    assert set(symbols(LIBRARY, "--defined-only")) == declared - {"tn_plugin_entry"}


def test_every_exported_function_has_a_comment():
    text = "".join(path.read_text() for path in INCLUDES[0].rglob("*.h"))
    assert re.findall(r"^(?!///).*\nTN_API [^(]*?(tn_\w+)\(", text, re.MULTILINE) == []


def test_the_stripped_library_and_a_small_installation_keep_their_size(tmp_path):
    def stripped(path):
        output_of("strip", "-o", tmp_path / "stripped", path)
        return (tmp_path / "stripped").stat().st_size

    plugins = {path.stem.removeprefix("libtenon-"): path for path in PLUGINS}
    reader = max(stripped(plugins[name]) for name in ("onnx", "tflite") if name in plugins)
    backends = sum(stripped(plugins[name]) for name in {"ref", HOST_BACKEND})
    assert stripped(LIBRARY) < 512 << 10
    assert stripped(LIBRARY) + backends + reader < 2560 << 10


def test_no_binary_looks_for_libraries_in_the_working_directory():
    for binary in [LIBRARY, *PLUGINS, *(BUILD / "bin").iterdir()]:
        for paths in re.findall(r"^ *R(?:UN)?PATH +(.*)", output_of("objdump", "-p", binary), re.M):
            assert all(path.startswith(("/", "$ORIGIN")) for path in paths.split(":")), binary


def test_the_reference_plugin_is_among_those_checked():
    assert "libtenon-ref.so" in [plugin.name for plugin in PLUGINS]


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda path: path.name)
def test_a_plugin_does_not_link_libtenon(plugin):
    assert [name for name in needed_libraries(plugin) if name.startswith("libtenon")] == []
    assert [name for name in symbols(plugin, "--undefined-only") if name.startswith("tn_")] == []


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda path: path.name)
def test_a_plugin_exports_one_symbol(plugin):
    assert symbols(plugin, "--defined-only") == ["tn_plugin_entry"]


@pytest.mark.parametrize(
    ("compiler", "standard", "suffix"), [("cc", "c11", ".c"), ("c++", "c++17", ".cpp")]
)
def test_each_public_header_compiles_alone(compiler, standard, suffix, tmp_path):
    require(shutil.which(compiler), f"the compiler {compiler}")
    sources = [tmp_path / f"{index}{suffix}" for index in range(len(HEADERS))]
    for source, header in zip(sources, HEADERS, strict=True):
        source.write_text(f"#include <{header}>\n#include <{header}>\n")
    flags = ["-fsyntax-only", "-Wall", "-Wpedantic", "-Werror", *(f"-I{i}" for i in INCLUDES)]
    result = subprocess.run(
        [compiler, f"-std={standard}", *flags, *sources], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_plugins_are_found_beside_a_library_with_a_relative_path_after_a_chdir(tmp_path):
    """And those that the same relative path now leads to are not."""
    (tmp_path / "lib" / "tenon").mkdir(parents=True)
    (tmp_path / "lib" / "libtenon.so.1").touch()
    (tmp_path / "lib" / "tenon" / "planted.so").touch()
    (tmp_path / "main.c").write_text("""
        #include <tenon/tenon.h>
        #include <unistd.h>
        int main(int argc, char** argv) {
            tn_runtime* runtime;
            if (chdir(argv[1]) || tn_runtime_create(NULL, &runtime, NULL)) return 1;
            return puts(tn_runtime_plugin(runtime, 0)->path) < 0;
        }""")
    program = compile_with(INCLUDES, tmp_path / "main", tmp_path / "main.c", LIBRARY)
    found = output_of(program, tmp_path, cwd=BUILD, env={"LD_LIBRARY_PATH": "lib"})
    assert found.startswith(f"{BUILD.resolve()}/lib/tenon/")
