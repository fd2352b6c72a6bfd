"""Watching the Vulkan calls of the vulkan backend, and checking them with the validation layers."""

import os
import re
from pathlib import Path

import numpy as np
from gpu_runs import require_device
from harness import BUILD, require
from onnx import helper
from onnx_models import save_model

LAYER = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")
X = np.float32([[-1, 0, 2, 3]])


def spied(directory, fault=""):
    """The environment in which calls go to DIRECTORY/calls. vulkan_spy.c lists the faults."""
    require_device("vulkan")
    return os.environ | {
        "LD_PRELOAD": str(BUILD / "tests" / "plugins" / "vulkan" / "libvulkan-spy.so"),
        "SPY_LOG": str(directory / "calls"),
        "SPY_FAULT": fault,
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def validated(directory, fault=""):
    """The same, with the validation layers, whose reports `findings` returns."""
    require(LAYER.exists(), "the package vulkan-validationlayers")
    settings = {
        "enables": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        "disables": "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT",
        "report_flags": "error,warn",
        "debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG",
        "log_filename": directory / "findings",
    }
    text = "".join(f"khronos_validation.{key} = {value}\n" for key, value in settings.items())
    (directory / "vk_layer_settings.txt").write_text(text)
    return spied(directory, fault) | {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_SETTINGS_PATH": str(directory / "vk_layer_settings.txt"),
    }


def findings(directory):
    """What the layers reported on the last process. Without the file, they were not loaded."""
    text = (directory / "findings").read_text()
    (directory / "findings").unlink()
    return [line[:600] for line in text.splitlines() if re.search("Validation (Error|Warn)", line)]


def running(directory, nodes, outputs, x=X):
    """The arguments that run nodes, each an op, its inputs and its output, on the input "x"."""
    made = [helper.make_node(op, list(inputs), [output]) for op, inputs, output in nodes]
    model = save_model(directory, made, {"x": x}, {}, list(outputs))
    np.save(directory / "x.npy", x)
    return ["run", model, "-i", directory / "x.npy", "-o", directory]


def doubling(directory, x=X):
    return running(directory, [("Add", "xx", "y")], "y", x)
