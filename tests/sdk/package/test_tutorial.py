"""The page on writing a backend, followed with only the installed package."""

import json
import re

from harness import HOST_BACKEND, ROOT
from manual_pages import FENCED, code_blocks

from .support import require_cross_compiler

PAGE = "docs/writing-a-backend.md"


def test_the_tutorial_works_as_written(own_shell, tmp_path):
    require_cross_compiler()
    shell = own_shell
    project = tmp_path / "acme"
    output = ""
    for language, block in code_blocks(PAGE):
        if language == "sh":
            output += shell(block, project if project.exists() else tmp_path)
            continue
        assert language == "c"
        source = (project / "acme.c").read_text()
        table = re.search(r"static const tn_kit_op ops\[\].*?\n};\n", source, re.DOTALL).group()
        (project / "acme.c").write_text(source.replace(table, block))
    assert re.search(r"acme +acme, .* conv2d", output)
    if HOST_BACKEND != "ref":
        unnamed = json.loads(shell("TENON_PLUGIN_PATH=$PWD/build tenon plan demo --json", project))
        assert "acme" not in [entry["dispatch"] for entry in unnamed.values()]
    assert (shell.prefix / "lib/tenon/libtenon-acme.so").exists()
    for plugin in ("board/libtenon-acme.so", "libtenon-acme-aarch64.so"):
        assert "AArch64" in shell(f"readelf -h {plugin}", project)
        exported = shell(f"nm -D --defined-only --format=just-symbols {plugin}", project)
        assert exported == "tn_plugin_entry\n"
        needed = shell(f"nm -D --undefined-only --format=just-symbols {plugin}", project)
        assert [name for name in needed.split() if name.startswith("tn_")] == []
    assert (project / "tenon-acme-backend_0.1.0_arm64.deb").exists()
    assert "the chip has no" in (project / "plan.html").read_text()
    conform = "tenon conform ./libtenon-acme.so --filter 'convolution2d/*' --json"
    assert json.loads(shell(conform, project))["passed"] > 20

    page = (ROOT / PAGE).read_text()
    dropped = re.search(r"Try it: drop `(.*?)`", page)[1]
    (project / "acme.c").write_text((project / "acme.c").read_text().replace(dropped, ""))
    again = "cmake --build build && ! tenon conform build/libtenon-acme.so --filter '*2d/f32_3x3*'"
    assert re.search(r"wrong value\n.*case:.*\n.*worst.*\n.*repeat:", shell(again, project))


def test_every_file_that_it_names_is_installed_or_in_a_new_project(shell, tmp_path):
    prose = FENCED.sub("", (shell.prefix / "share/doc/tenon" / PAGE).read_text())
    shell("tenon new acme && tenon new loops --template primitives", tmp_path)
    (tmp_path / "acme/board/staging").mkdir(parents=True)
    examples = shell("pkg-config --variable=exampledir tenon-plugin", tmp_path).strip()
    roots = [shell.prefix, shell.prefix / "include", shell.prefix / examples, *tmp_path.iterdir()]
    words = set(re.findall(r"`<?([\w/.-]+)>?`", prose))
    paths = [word for word in words if re.search(r"/|\w\.(c|cpp|h|txt|toml|py)$", word)]
    assert len(paths) > 10
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []
