"""Watching the Vulkan calls of the vulkan backend, and checking them with the validation layers."""

import os
import re
from pathlib import Path

import numpy as np
from gpu_runs import require_device
from harness import BUILD, ROOT, require
from onnx import helper
from onnx_models import save_model

LAYER = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")
LAVAPIPE = ROOT / "build" / "lavapipe"
EMULATION = BUILD / "tests" / "plugins" / "vulkan" / "emulation" / "libtenon-vulkan-emulated.so"
# Synchronization is checked, and shaders are checked each time. Later layers renamed both settings.
DEBIAN_CHECKS = {
    "enables": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
    "disables": "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT",
}
RECENT_CHECKS = {"validate_sync": "true", "check_shaders_caching": "false"}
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


def validated(directory, fault="", checks=DEBIAN_CHECKS):
    """The same, with the validation layers, whose reports `findings` returns."""
    require(LAYER.exists(), "the package vulkan-validationlayers")
    settings = checks | {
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


def with_matrices(directory=None, emulated=False):
    """The environment of a lavapipe that has 8x8x8 matrices; with a directory, `validated` too.

    With `emulated`, the plugin is one whose matrices are NVIDIA's: 16x16, in subgroups of 32.
    """
    require(EMULATION.exists(), "the matrix kernels, whose compiler scripts/test fetches")
    require((LAVAPIPE / "packages").exists(), "conda-forge's lavapipe, which scripts/test fetches")
    require_device("vulkan")
    manifests = LAVAPIPE / "share" / "vulkan"
    return (validated(directory, checks=RECENT_CHECKS) if directory else os.environ) | {
        "VK_ICD_FILENAMES": str(next((manifests / "icd.d").glob("lvp_icd*.json"))),
        "VK_LAYER_PATH": str(manifests / "explicit_layer.d"),
        "LD_LIBRARY_PATH": str(LAVAPIPE / "lib"),
        "TENON_PLUGIN_PATH": str(EMULATION) if emulated else "",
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
