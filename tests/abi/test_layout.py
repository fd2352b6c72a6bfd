"""Everything that the 1.0 headers declare is still there, with the same layout and value."""

import hashlib
import re
import shutil
import subprocess

import pytest
from harness import require

from .builds import CURRENT, FROZEN, HERE, RELEASE, build_library, compile_with, output_of

# Of all that is kept of release 1.0. Nothing there may change, or the other tests prove nothing.
RELEASE_DIGEST = "28672d9cf573498ff06ef170ad64bcdf12228e4d0f0aabf937f823565d8ddb71"
STRUCT = re.compile(r"^(?:typedef )?struct (\w+) \{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
BASELINE = HERE / "libtenon.abi"
# These may rise.
LIMITS = {
    "TN_ABI_MINOR",
    "TN_MAX_FILE_BYTES",
    "TN_MAX_TENSOR_BYTES",
    "TN_MAX_NODES",
    "TN_MAX_TENSORS",
    "TN_KIT_TUNING_VERSION",
    "TN_KIT_TUNING_MAX_BYTES",
    "TN_KIT_TUNING_MAX_PARAMETERS",
}


def code_of(includes):
    """The public headers as one text without comments, and a source that includes them all."""
    headers = [(root, path) for root in includes for path in sorted(root.rglob("*.h"))]
    headers = [(root, path) for root, path in headers if path.parent.name != "unstable"]
    code = re.sub(r" *//.*", "", "".join(path.read_text() for _, path in headers))
    return code, "".join(f"#include <{path.relative_to(root)}>\n" for root, path in headers)


def structs_in(code):
    """The names of each struct's fields."""
    field = re.compile(r"\(\*(\w+)\)\([^;]*;|(\w+)(?:\[\w+\])?;")
    return {name: [a or b for a, b in field.findall(body)] for name, body in STRUCT.findall(code)}


def measure(includes, directory):
    """What the compiler makes of each struct, field, enum value and constant macro."""
    code, source = code_of(includes)
    numbers = {name: name for name in re.findall(r"^    (TN_\w+) =", code, re.MULTILINE)}
    numbers |= {name: name for name in re.findall(r"^#define (TN_\w+) [(\dU]", code, re.MULTILINE)}
    for struct, fields in structs_in(code).items():
        numbers[struct] = f"sizeof({struct})"
        for field in fields:
            numbers[f"{struct}.{field}"] = f"offsetof({struct}, {field})"
            numbers[f"{struct}.{field}.size"] = f"sizeof((({struct}*)0)->{field})"
    lines = [f'printf("{key} %lld\\n", (long long){value});' for key, value in numbers.items()]
    (directory / "probe.c").write_text(source + "int main(void) {\n" + "\n".join(lines) + "}\n")
    printed = output_of(compile_with(includes, directory / "probe", directory / "probe.c"))
    texts = dict(re.findall(r'^#define (TN_\w+) (".*")', code, re.MULTILINE))
    return {key: int(value) for key, value in map(str.split, printed.splitlines())} | texts


def breaks(includes, directory):
    """The names that `includes` has dropped, moved or changed."""
    old, new = measure(FROZEN, directory), measure(includes, directory)
    old_structs = structs_in(code_of(FROZEN)[0])
    growing = {
        name
        for name, fields in old_structs.items()
        if ("struct_size" in fields and "reserved" not in fields) or name.startswith("tn_kit_")
    }
    found = set()
    for key, value in old.items():
        if key in growing or key in LIMITS:
            kept = new.get(key, -1) >= value
        else:
            kept = ".reserved" in key or new.get(key) == value
        if not kept:
            found.add(key)
    # An older caller's padding holds anything, so a new field may not lie in it. A new op's
    # descriptor is no new field, but one more name for `desc`.
    descriptor = (old["tn_node.desc"], old["tn_node.desc.size"])
    for name, fields in structs_in(code_of(includes)[0]).items():
        start = old.get(f"{name}.reserved", old.get(name, 0))
        for key in {f"{name}.{field}" for field in fields} - old.keys():
            is_descriptor = name == "tn_node" and (new[key], new[f"{key}.size"]) == descriptor
            if new[key] < start and not is_descriptor:
                found.add(key)
    return found


def test_what_is_kept_of_the_release_is_unchanged():
    digest = hashlib.sha256()
    for path in sorted(path for path in RELEASE.rglob("*") if path.is_file()):
        digest.update(path.relative_to(RELEASE).as_posix().encode() + path.read_bytes())
    assert digest.hexdigest() == RELEASE_DIGEST


def test_sizes_offsets_and_values_are_those_of_1_0(tmp_path):
    assert breaks(CURRENT, tmp_path) == set()


def test_a_field_at_the_end_of_a_struct_is_no_break(next_headers, tmp_path):
    assert breaks(next_headers + CURRENT[1:], tmp_path) == set()


@pytest.mark.parametrize(
    ("header", "old", "new", "broken"),
    [
        ("ops.h", "TN_OP_GRU = 73", "TN_OP_GRU = 74", "TN_OP_GRU"),
        ("plugin/cost.h", '"tenon.cost"', '"tenon.costs"', "TN_EXTENSION_COST"),
        (
            "plugin/cost.h",
            "double transfer_ns;",
            "float transfer_ns;",
            "tn_overheads.transfer_ns.size",
        ),
        ("plugin/entry.h", "const char* id;", "uint16_t later; const char* id;", "tn_plugin.later"),
        ("status.h", "text[2048]", "text[4096]", "tn_message"),
    ],
)
def test_a_break_is_seen(header, old, new, broken, tmp_path):
    path = shutil.copytree(FROZEN[0], tmp_path / "include") / "tenon" / header
    path.write_text(path.read_text().replace(old, new))
    assert broken in breaks([tmp_path / "include"], tmp_path)


def test_every_function_field_and_macro_keeps_its_type(tmp_path):
    """Inline and kit functions too: old sources must compile with the current SDK."""
    code, source = code_of(FROZEN)
    prefix = r"^(?:TN_API |TN_PRINTF\(\d\) )?"
    function = prefix + r"((?:static inline )?[a-z][\w* ]*?\b(tn_\w+)\([^{;]*\))(?:;| \{)"
    found = re.findall(function, code, re.MULTILINE)
    found = [each for each in found if not re.search("^typedef|tn_private_", each[0])]
    assert len(found) > 100
    for declaration, name in found:
        source += f'_Static_assert(sizeof &{name}, "");\n{declaration};\n'
    for name, body in STRUCT.findall(code):
        source += f"struct old_{name} {{{body}}};\n"
        for field in set(structs_in(code)[name]) - {"reserved"}:
            old, new = (f"__typeof__(((struct {tag}*)0)->{field})" for tag in (f"old_{name}", name))
            source += f'_Static_assert(__builtin_types_compatible_p({old}, {new}), "{name}");\n'
    for macro in re.findall(r"^#define ((?:TN|tn)_\w+)", code, re.MULTILINE):
        source += f"#ifndef {macro}\n#error {macro} is gone\n#endif\n"
    (tmp_path / "old.c").write_text(source)
    compile_with(CURRENT, tmp_path / "old.o", "-c", tmp_path / "old.c")


def abidiff(library):
    require(shutil.which("abidiff"), "abidiff, from abigail-tools")
    options = ["--no-added-syms", "--no-architecture", "--exported-interfaces-only"]
    options += ["--suppressions", HERE / "private.abignore"]
    return subprocess.run(["abidiff", *options, BASELINE, library], capture_output=True, text=True)


def test_abidiff_finds_no_change_from_the_baseline(tmp_path):
    result = abidiff(build_library(CURRENT, tmp_path))
    assert result.returncode == 0, result.stdout + result.stderr


def test_abidiff_sees_a_grown_struct(next_library):
    result = abidiff(next_library)
    assert "uint64_t later" in result.stdout
    assert result.returncode & 4
