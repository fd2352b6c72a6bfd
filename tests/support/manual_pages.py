"""The pages of the manual, and a shell in which to follow them."""

import re
import subprocess

from harness import ROOT

FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def code_blocks(page):
    """The language and the text of each fenced block."""
    return FENCED.findall((ROOT / page).read_text())


def run_script(script, directory, environment):
    """What the script prints. Each of its commands must succeed."""
    result = subprocess.run(
        ["bash", "-euc", script], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
