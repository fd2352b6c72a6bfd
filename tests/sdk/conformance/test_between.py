"""Faults that show only among other nodes, runs, contexts or threads are caught and named."""

import pytest
from conformance_runs import FAULTY, conform, is_sanitized, planted
from harness import HOST_BACKEND

CHECKS = (
    "distinct_weights|shared_weights|changing_weights|shared_memory|stale_scratch|many_runs|"
    "model_cycles|interleaved_contexts|cancelled_runs|many_threads|float_mode"
)
MODE = "changed floating-point mode"


def dense(check):
    return f"contract/{check}_fully_connected"


def run(cases, fault, *options, status=None):
    environment = planted(fault, "dense")
    return conform(
        FAULTY, "--filter", cases, "--threads", 1, *options, status=status, env=environment
    )


# The fault, the check, the diagnosis and part of the message. Single cases pass with each of them.
FAULTS = [
    ("cache_by_shape", dense("distinct_weights"), "stale weights", "in one graph"),
    ("cache_by_prefix", dense("distinct_weights"), "stale weights", "near their ends"),
    ("cache_by_address", dense("distinct_weights"), "stale weights", "was released"),
    ("pack_omits_bias", dense("shared_weights"), "stale weights", "such as a bias"),
    ("packs_inputs_once", dense("changing_weights"), "stale weights", "changed in its buffer"),
    ("reverses_in_place", "contract/shared_memory_reverse_v2", "aliasing", "in place"),
    ("ignores_row_stride", dense("shared_memory"), "aliasing", "strided"),
    ("clears_scratch_once", dense("stale_scratch"), "stale scratch", "overwritten between runs"),
    ("scales_last_result", dense("stale_scratch"), "stale scratch", "NaN"),
    ("counter_wraps", dense("many_runs"), "not repeatable", "in run 256 "),
    ("trace_of_each_run", dense("many_runs"), "leak", "each run left 16 more bytes from the host"),
    ("static_scratch", dense("interleaved_contexts"), "shared state", "in the middle of a run"),
    ("scratch_in_workload", dense("interleaved_contexts"), "shared state", "in the middle"),
    ("short_lived_static", dense("interleaved_contexts"), "shared state", "in the middle"),
    ("short_lived_in_items", dense("many_threads"), "thread dependence", "with 3 threads"),
    ("dirty_after_cancel", dense("cancelled_runs"), "stale scratch", "after a cancelled run"),
    ("fixed_thread_array", dense("many_threads"), "thread dependence", "67 threads"),
    ("threads_share_scratch", dense("many_threads"), "thread dependence", "middle of others"),
    ("mode_on_pool_thread", dense("float_mode"), MODE, "an item of a parallel loop"),
    ("resets_mode", dense("float_mode"), MODE, "had chosen its own mode"),
]


@pytest.mark.parametrize(
    ("fault", "check", "diagnosis", "words"), FAULTS, ids=[row[0] for row in FAULTS]
)
def test_fault_that_a_lone_run_hides_is_caught_and_named(fault, check, diagnosis, words):
    [failure] = run(check, fault, status=1)["failures"]
    assert failure["diagnosis"] == diagnosis and words in failure["message"]
    assert run("@(fully_connected|reverse_v2)/f32_*_[0-3]", fault)["passed"] > 0


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("mode_on_load", "contract/loading", "loading the plugin"),
        ("mode_after_create", dense("float_mode"), "creating the workloads"),
        ("mode_after_run", dense("float_mode"), "a run left the thread's rounding mode changed"),
        ("mode_after_run", "fully_connected/f32_vector_0", "the case left"),
    ],
)
def test_changed_floating_point_mode_is_put_down_to_its_call(fault, check, words):
    [failure] = run(check, fault, status=1)["failures"]
    assert failure["diagnosis"] == MODE and words in failure["message"]


@pytest.mark.parametrize(
    ("fault", "check", "words"),
    [
        ("file_in_each_run", "model_cycles", "1 more open files"),
        ("malloc_in_each_run", "many_runs", "each run left 32 more bytes from malloc"),
        ("mapping_in_each_run", "many_runs", "more bytes of mappings"),
        ("malloc_in_each_context", "model_cycles", "each context"),
        ("malloc_in_each_model", "model_cycles", "each model"),
    ],
)
def test_leak_outside_the_hosts_allocator_is_caught(fault, check, words):
    if is_sanitized() and not fault.startswith("file"):
        pytest.skip("a sanitizer's malloc does not say how much is in use")
    [failure] = run(dense(check), fault, status=1)["failures"]
    assert failure["diagnosis"] == "leak" and words in failure["message"]


def test_plugin_without_a_fault_passes_each_check():
    assert run(dense(f"@({CHECKS})"), "")["passed"] == CHECKS.count("|") + 1


@pytest.mark.parametrize("means", ["lock", "thread_local", "system_call"])
def test_sound_plugin_is_not_blamed_for_being_stopped_in_a_kernel(means):
    checks = dense("@(interleaved_contexts|cancelled_runs|many_threads)")
    assert run(checks, f"sound_with_{means}")["passed"] == 3


def test_checks_cross_isolation():
    checks = dense(f"@({CHECKS})")
    assert conform(HOST_BACKEND, "--filter", checks, "--isolate", "--level", "quick")["passed"] > 9
    [failure] = run(dense("shared_weights"), "pack_omits_bias", "--isolate", status=1)["failures"]
    assert failure["diagnosis"] == "stale weights"
