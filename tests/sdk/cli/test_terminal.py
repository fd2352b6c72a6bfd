"""Names and labels cannot steer the terminal, and other text stays as it is."""

import json
import os
import shutil

import numpy as np
import pytest
from harness import tenon
from onnx import helper

from ...system.plans.support import FAULTY, NPU, plugin
from .support import save_array, save_model

CONTROLS = "\x1b\x07\r\x7f\x9b\u202e\u2066\u2028"
NAME = f"é名{CONTROLS}\nforged"
FILE = NAME + os.fsdecode(b"\xff\x9b\xc0\x9b")


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value = (np.float32, [2])
    for path, op in [(FILE, "Sin"), ("unknown", NAME)]:
        node = helper.make_node(op, [NAME], [NAME + "y"], name=NAME)
        save_model(path, [node], {NAME: value}, {NAME + "y": value})
    save_array("x.npy", np.float32([1, 2]))
    label = NAME.replace("\r", "").replace("\n", " ")
    (tmp_path / "labels").write_text(f"{label}\nplain\n")
    (tmp_path / f"{FILE}.so").write_text("no plugin")
    shutil.copy(NPU, f"{FILE}npu.so")
    return tmp_path


COMMANDS = {
    "info": ["info", FILE],
    "unknown op": ["plan", "unknown"],
    "missing file": ["info", FILE + "x"],
    "missing input": ["run", FILE],
    "run": ["run", FILE, "-i", "x.npy", "--profile", "/dev/stdout"],
    "labels": ["run", FILE, "-i", "x.npy", "--labels", "labels"],
    "fallback": ["plan", FILE, *plugin(NPU), "--backend", "npu"],
    "device": ["plan", FILE, "--device", FILE],
    "backends": ["backends", "--plugin", f"{FILE}.so"],
    "demo": ["demo", "-o", FILE + "d"],
    "diff": ["diff", FILE, *plugin(FAULTY, fault=NAME), "--backend", "faulty", "-o", FILE + "c"],
    "conform": ["conform", f"./{FILE}npu.so", "--filter", "none" + FILE],
    "usage": ["run", "--" + FILE],
}


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
@pytest.mark.parametrize("command", COMMANDS)
def test_no_control_character_is_printed(work, command, options):
    # Decoding is strict, and would turn a carriage return into a line.
    result = tenon(*COMMANDS[command], *options, status=None, encoding="utf-8")
    printed = result.stdout + result.stderr
    assert "é名" in printed
    assert not set(CONTROLS) & set(printed)
    assert "\nforged" not in printed and "?\n?" not in printed


def test_json_keeps_the_name(work):
    assert json.loads(tenon("info", FILE, "--json").stdout)["inputs"][0]["name"] == NAME
