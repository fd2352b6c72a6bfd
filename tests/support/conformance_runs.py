"""Running `tenon conform`, on a backend or on the plugin with planted faults."""

import json
import os
import re
import runpy

from harness import BUILD, ROOT, TENON, tenon

FAULTY = BUILD / "tests" / "sdk" / "conformance" / "libtenon-faulty.so"
COARSE = FAULTY.with_name("libtenon-coarse.so")


def is_sanitized():
    return "TENON_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def coarse(does="", says=""):
    """The environment in which the coarse plugin computes in one way, and declares another."""
    return os.environ | {"COARSE_DOES": does, "COARSE_SAYS": says}


def planted(fault="", extensions=""):
    """The environment in which the faulty plugin has this fault and these extensions."""
    ids = " ".join(f"tenon.{name}" for name in extensions.split())
    # The sanitizers would turn a planted signal into an exit status.
    return os.environ | {"FAULT": fault, "FAULTY_EXTENSIONS": ids, "ASAN_OPTIONS": "handle_segv=0"}


def conform(plugin, *options, status=None, command=(TENON,), **more):
    """The JSON report. With no `status`, the run must pass, and a failure shows the first cases.

    To save time the level is quick, unless `options` name one or select checks of the contract.
    """
    if not any(str(word).startswith(("--level", "contract/")) for word in options):
        options += ("--level", "quick")
    result = tenon("conform", plugin, "--json", *options, status=status, command=command, **more)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    if status is None:
        assert report["failures"][:3] == []
        assert result.returncode == 0, result.stderr
    return report


def assert_layer_table_is_current(backend, command=(TENON,)):
    script = runpy.run_path(str(ROOT / "scripts" / "layer_table.py"))
    page = (ROOT / "docs" / "layers.md").read_text()
    advice = "run scripts/layer_table.py > docs/layers.md"
    assert page.startswith(script["INTRODUCTION"]), advice
    listed = re.search(rf"^## .*\b{backend}\b.*\n\n((?:\|.*\n)+)", page, re.MULTILINE)
    assert listed and listed[1] == script["table"](backend, command, BUILD), advice
