"""Writes tenon(1): sdk/cli/tenon.1.in, with the commands and options that `--help` lists.

Usage: man_page.py TENON OUTPUT
"""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TEMPLATE = Path(__file__).resolve().parent.parent / "sdk/cli/tenon.1.in"
# One space leads from an option to its value, and two or more from a flag to its text.
OPTION = re.compile(r" +(?:(-\w), )?(--[\w-]+)(?: (\S+))? +(\S.*)")


class Option(NamedTuple):
    letter: str | None
    name: str
    value: str | None
    text: str


class Command(NamedTuple):
    usage: str
    description: str
    options: list[Option]


def printed(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def read_option(line: str) -> Option:
    match = OPTION.fullmatch(line)
    if not match:
        sys.exit(f"man_page.py: this line of the help is no option: {line!r}")
    return Option(match[1], match[2], match[3], match[4])


def read_command(tenon: str, name: str) -> Command:
    head, options = printed(tenon, name, "--help").split("\nOptions:\n")
    usage, description = head.removeprefix("Usage: ").split("\n\n", 1)
    return Command(usage, description.strip(), [*map(read_option, options.splitlines())])


def roff(text: str) -> str:
    """`text` as literal lines, with what is in backquotes in bold."""
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def option_entry(option: Option) -> str:
    names = ", ".join(roff(f"`{name}`") for name in (option.letter, option.name) if name)
    value = rf" \fI{roff(option.value)}\fR" if option.value else ""
    return f".TP\n{names}{value}\n{roff(option.text)}."


def command_section(command: Command, shared: list[Option]) -> Iterator[str]:
    yield f".SS {roff(command.usage)}"
    yield roff(command.description)
    yield from (option_entry(option) for option in command.options if option not in shared)
    names = ", ".join(f"`{option.name}`" for option in command.options if option in shared)
    yield f".PP\nShared options: {roff(names)}."


def main() -> None:
    tenon, output = sys.argv[1:]
    names = re.findall(r"^  (\w+) ", printed(tenon, "--help"), re.MULTILINE)
    commands = [read_command(tenon, name) for name in names]
    uses = Counter(option for command in commands for option in command.options)
    # A name is shared in its commonest meaning. A command that means something else lists its own.
    commonest = {option.name: option for option, _ in reversed(uses.most_common())}
    shared = [option for _, option in sorted(commonest.items()) if uses[option] > 1]
    parts = {
        "VERSION": [printed(tenon, "--version").split()[1]],
        "COMMANDS": [line for command in commands for line in command_section(command, shared)],
        "OPTIONS": [option_entry(option) for option in shared],
    }
    page = re.sub(r"@(\w+)@", lambda match: "\n".join(parts[match[1]]), TEMPLATE.read_text())
    Path(output).write_text(page)


if __name__ == "__main__":
    main()
