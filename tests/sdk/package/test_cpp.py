"""Backends in C++, built with the installed package."""

import json
import shutil

import pytest
from harness import require

KIT = "$CXXFLAGS $(pkg-config --cflags --libs tenon-plugin)"
DIALECTS = [(compiler, f"c++{year}") for compiler in ("g++", "clang++") for year in (17, 20)]


@pytest.mark.parametrize(("compiler", "standard"), DIALECTS)
def test_the_example_builds_without_a_warning_and_conforms(compiler, standard, shell, tmp_path):
    require(shutil.which(compiler), f"the compiler {compiler}")
    source = shell.prefix / "share/doc/tenon/sdk/dense/dense.cpp"
    shell(f"{compiler} -std={standard} -O2 -shared -fPIC {source} -o dense.so {KIT}", tmp_path)
    cases = "*fully_connected*" if (compiler, standard) == DIALECTS[0] else "fully_connected/f32*_0"
    report = json.loads(
        shell(f"tenon conform ./dense.so --level quick --filter '{cases}' --json", tmp_path)
    )
    assert report["failed"] == 0
    assert report["layers"]["fully_connected"]["passed"] > 0


def test_a_new_project_builds_as_cpp(shell, tmp_path):
    require(shutil.which("c++"), "a C++ compiler")
    script = """
        tenon new acme >&2 && cd acme && mv acme.c acme.cpp
        sed -i 's/LANGUAGES C/LANGUAGES CXX/; s/[*][.]c)/*.cpp)/' CMakeLists.txt
        (cmake -B build -DCMAKE_CXX_STANDARD=17 && cmake --build build) >&2
        tenon conform build/libtenon-acme.so --level quick --filter '*_binary/f32*' --json"""
    report = json.loads(shell(script, tmp_path))
    assert report["passed"] > 0
    assert report["failed"] == 0


def test_initialisers_take_fields_in_any_order_and_zero_the_rest(shell, tmp_path):
    require(shutil.which("c++"), "a C++ compiler")
    (tmp_path / "fields.cpp").write_text("""
        #include <tenon/kit.h>
        constexpr tn_plugin plugin = TN_KIT_PLUGIN(.rank = 7, .id = "acme", .known_minor = 1, );
        static_assert(plugin.struct_size == sizeof plugin && plugin.abi_minor == TN_ABI_MINOR);
        static_assert(plugin.rank == 7 && plugin.id[0] == 'a' && plugin.known_minor == 1);
        static_assert(!plugin.supports && !plugin.flags);
        constexpr tn_axis_desc along = TN_KIT_SIZED(tn_axis_desc, .axis = 2);
        static_assert(along.struct_size == sizeof along && along.axis == 2);
        constexpr tn_kit_op ops[] = {TN_KIT_OP(TN_OP_MATMUL, .precision = 1, .flags = 2)};
        static_assert(ops[0].op == TN_OP_MATMUL && ops[0].precision == 1 && ops[0].flags == 2);
        TN_KIT_PRECISION(ops, extension)
        TN_KIT_BACKEND(ops, .extension = extension, .id = "acme")
        static_assert(TN_KIT_INIT(tn_range, FIELDS).max == 32);""")
    fields = [f".max={n}" for n in range(1, 34)]
    build = "c++ -std=c++17 -c fields.cpp $CXXFLAGS $(pkg-config --cflags tenon-plugin) -DFIELDS="
    shell(build + ",".join(fields[:32]), tmp_path)
    assert "at most 32 fields" in shell(f"! {build}{','.join(fields)} 2>&1", tmp_path)
