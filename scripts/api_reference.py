"""Writes the API reference, in Markdown, from the public headers.

Usage: api_reference.py OUTPUT.md
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_ROOTS = (ROOT / "core/include", ROOT / "sdk/kit/include")
UMBRELLAS = ("tenon/tenon.h", "tenon/plugin.h", "tenon/kit.h")
INCLUDE = re.compile(r"^#include <(tenon/.+)>$", re.MULTILINE)
PLUMBING = re.compile(
    r"^(#ifdef __cplusplus\n(extern \"C\" \{|\})\n#endif|#include .*"
    r"|#(ifndef|define) TENON_\w+_H|#endif\s*\Z)\n?",
    re.MULTILINE,
)
INLINE_BODY = re.compile(r"^(static inline [^{;]*?) \{\n.*?^\}", re.MULTILINE | re.DOTALL)
DECLARED_NAMES = (
    re.compile(r"^(?:typedef )?struct (\w+) \{", re.MULTILINE),
    re.compile(r"^(?:TN_PRINTF\(\d\)\s)?[\w*][\w* ]*?\b(tn_\w+)\(", re.MULTILINE),
    re.compile(r"^typedef [\w ]+ (\w+);", re.MULTILINE),
)


def read_header(name: str) -> str:
    return next(root / name for root in INCLUDE_ROOTS if (root / name).exists()).read_text()


def gather(name: str, seen: list[str]) -> None:
    """Appends a header to `seen`, after those that it includes."""
    if name in seen:
        return
    for included in INCLUDE.findall(read_header(name)):
        gather(included, seen)
    seen.append(name)


def declarations(header: str) -> Iterator[tuple[str, str]]:
    """Each top-level comment, with the code that follows it."""
    text = INLINE_BODY.sub(r"\1;", PLUMBING.sub("", header))
    for block in re.split(r"\n\n+(?=\S)|\n(?<=[;}]\n)(?=///)", text):
        comment = re.match(r"(?:///.*\n?)*", block.lstrip("\n"))
        assert comment
        prose = re.sub(r"^/// ?", "", comment.group(), flags=re.MULTILINE)
        yield prose.strip(), comment.string[comment.end() :].strip()


def render(name: str) -> Iterator[str]:
    yield f"## {name}"
    for prose, code in declarations(read_header(name)):
        if "tn_private_" in code:
            continue
        matches = (pattern.search(code) for pattern in DECLARED_NAMES)
        title = next((match[1] for match in matches if match), None)
        if title:
            yield f"### {title}"
        if code:
            yield f"```c\n{code}\n```"
        if prose:
            yield prose.replace("*", r"\*")


def main() -> None:
    headers: list[str] = []
    for umbrella in UMBRELLAS:
        gather(umbrella, headers)
    contents = ", ".join(f"[{name}](#{re.sub(r'[/.]', '', name)})" for name in headers)
    parts = ["# API reference", contents, *(part for name in headers for part in render(name))]
    Path(sys.argv[1]).write_text("\n\n".join(parts) + "\n")


if __name__ == "__main__":
    main()
