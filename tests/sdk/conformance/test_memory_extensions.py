"""The checks of layouts and device buffers pass sound plugins, and catch planted faults."""

import pytest
from conformance_runs import FAULTY, conform, planted
from harness import BUILD

BLOCKED = FAULTY.with_name("libtenon-blocked.so")
NPU = BUILD / "lib" / "tenon-examples" / "libtenon-npu.so"
LAYOUT = ["--filter", "contract/extension_layout"]
BUFFERS = ["--filter", "contract/extension_device_buffers"]


@pytest.mark.parametrize("plugin", [BLOCKED, NPU], ids=["blocked", "npu"])
def test_sound_layouts_pass(plugin):
    assert conform(plugin, *LAYOUT)["passed"] == 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [(1, ""), (2, "to_dense"), (3, "own layouts"), (4, "no bytes")],
    ids=["too_few_bytes", "plain_copy", "reads_dense", "no_bytes"],
)
def test_a_fault_in_a_layout_is_caught(fault, words):
    [failure] = conform(BLOCKED, *LAYOUT, "--option", f"blocked.fault={fault}", status=1)[
        "failures"
    ]
    assert words in failure["message"]


def test_sound_buffers_pass():
    assert conform(NPU, *BUFFERS)["passed"] == 1
    assert conform(NPU, *BUFFERS, "--option", "npu.unified=1")["passed"] == 1
    assert conform(FAULTY, *BUFFERS, env=planted("", "memory device_buffers"))["passed"] == 1


@pytest.mark.parametrize(
    ("fault", "diagnosis", "words"),
    [
        ("lost_file_offset", "unwritten output", "in dma-bufs"),
        ("private_mapping", "unwritten output", "in dma-bufs"),
        ("stale_binding", "unwritten output", "in new device buffers"),
        ("buffer_never_released", "leak", "not released"),
    ],
)
def test_a_fault_in_a_buffer_is_caught(fault, diagnosis, words):
    environment = planted(fault, "memory device_buffers")
    [failure] = conform(FAULTY, *BUFFERS, status=1, env=environment)["failures"]
    assert failure["diagnosis"] == diagnosis and words in failure["message"]
