"""Each planted fault is caught and called by its name; without one, the same plugin passes."""

import pytest
from conformance_runs import FAULTY, conform, planted
from harness import BUILD, HOST_BACKEND

ADD = "elementwise_binary/f32_add_*"
FEW_ADDS = "elementwise_binary/f32_add_[0-2]"  # Where each failure restarts the child.
QUANTIZE = "quantize/qi8_per_tensor_*"
EVERY_EXTENSION = "cost custom_op grouping memory queue reader timing tuning"


def contract(check):
    return f"contract/{check}_elementwise_binary"


# The fault, the extensions that it needs, the cases to run, the diagnosis and part of the message.
FAULTS = [
    ("padding_off_by_one", "", "pooling2d/f32_max_?", "wrong value", "the worst, at ["),
    ("imprecise", "", ADD, "wrong value", "within"),
    ("stores_f16", "", ADD, "wrong value", "within"),
    ("ignored_clamp", "", ADD, "wrong value", "should be"),
    ("no_saturation", "", "quantize/qi8_per_tensor_saturation", "wrong value", "should be"),
    ("declared_two_steps", "", QUANTIZE, "wrong value", "within 1"),
    ("wrong_rounding", "", QUANTIZE, "wrong rounding", "should be"),
    ("drops_nan", "", ADD, "wrong NaN or infinity", "is 0, and should be"),
    ("skipped_tail", "", ADD, "unwritten output", "poison"),
    ("unwritten_output", "", ADD, "unwritten output", "poison"),
    ("overrun", "", FEW_ADDS, "overrun", "output 0"),
    ("underrun", "", FEW_ADDS, "overrun", "at byte -4"),
    ("over_read", "", FEW_ADDS, "overrun", "input 0"),
    ("scratch_overrun", "", "elementwise_binary/f32_add_0", "overrun", "scratch"),
    ("changed_input", "", ADD, "changed input", "input 0 was changed"),
    ("changed_constant", "", ADD, "changed input", "constant was changed"),
    ("false_claim", "", "elementwise_binary/f32_mul_*", "false claim of support", "only addition"),
    ("failed_run", "", ADD, "failed run", "café"),
    ("leak", "", ADD, "leak", "not released"),
    ("crash", "", ADD, "crash", "signal 11"),
    ("abort", "", ADD, "crash", "signal 6"),
    ("exit", "", ADD, "crash", "exited with status 0"),
    ("crash_on_load", "", ADD, "crash", "signal 6"),
    ("plugin_size", "", "contract/struct_sizes", "wrong struct size", "tn_plugin"),
    ("workload_size", "", "contract/struct_sizes", "wrong struct size", "tn_iworkload"),
    ("endless_devices", "", "contract/devices", "broken contract", "TN_NOT_FOUND"),
    ("no_reason", "", "contract/reasons", "missing reason", "without saying why"),
    ("wrong_refusal", "", "contract/reasons", "broken contract", "TN_UNSUPPORTED"),
    ("accepts_unknown_ops", "", "contract/unknown_ops", "false claim of support", "cannot know"),
    ("declines_everything", "", "contract/runs_something", "broken contract", "none of the cases"),
    ("drifts", "", contract("repeatable"), "not repeatable", "run again"),
    ("stale_binding", "", contract("rebinding"), "stale binding", "other buffers"),
    ("bindings_in_workload", "", contract("concurrent"), "shared state", "took turns"),
    ("shared_scratch", "", contract("concurrent"), "shared state", "at once"),
    ("assumes_loop_order", "", contract("thread_counts"), "thread dependence", "7 threads"),
    ("unchecked_allocation", "", contract("failed_allocations"), "crash", "signal 11"),
    ("leak_on_failure", "", contract("failed_allocations"), "leak", "after host allocation"),
    ("clamps_indices", "", "contract/bad_indices", "broken contract", "but it succeeded"),
    ("leaked_file", "", "contract/load_cycles", "leak", "1 more open files"),
    ("extension_by_prefix", "cost", "contract/unknown_extensions", "broken contract", "unknown"),
    ("nan_estimate", "cost", "contract/extension_cost", "broken contract", "nan"),
    (
        "shapeless_custom_op",
        "custom_op",
        "contract/extension_custom_op",
        "broken contract",
        "no type",
    ),
    ("cyclic_group", "grouping", "contract/extension_grouping", "broken contract", "group"),
    ("lost_offset", "memory", "contract/extension_memory", "wrong value", "offset 512"),
    ("import_never_released", "memory import", "contract/extension_memory", "leak", "0 times"),
    ("missing_sync", "queue", "contract/extension_queue", "missing sync", "one run later"),
    ("reader_over_read", "reader", "contract/extension_reader", "overrun", "file 0"),
    ("backward_clock", "queue timing", "contract/extension_timing", "broken contract", "backwards"),
    ("unreadable_tuning", "tuning", "contract/extension_tuning", "failed run", "what was saved"),
]


@pytest.mark.parametrize(
    ("fault", "extensions", "cases", "diagnosis", "words"), FAULTS, ids=[row[0] for row in FAULTS]
)
def test_fault_is_caught_and_named(fault, extensions, cases, diagnosis, words):
    report = conform(FAULTY, "--filter", cases, status=1, env=planted(fault, extensions))
    assert {failure["diagnosis"] for failure in report["failures"]} == {diagnosis}
    assert words in report["failures"][0]["message"]


@pytest.mark.parametrize(
    ("fault", "layer", "cases"),
    [
        ("index_of_16_bits", "elementwise_binary", "f32_add_sizes*"),
        ("last_block_of_a_million", "elementwise_binary", "f32_add_1m"),
        ("window_of_8_bits", "pooling2d", "f32_max_any_sizes*"),
        ("long_stride", "pooling2d", "f32_max_any_sizes*"),
        ("starts_at_minus_1e30", "pooling2d", "f32_max_2x2_values*"),
        ("converts_before_saturating", "quantize", "qi8_per_tensor_values*"),
        ("dilation_with_overhang", "pooling2d", "f32_max_any_pairs*"),
        # The plugin has no convolution, which ref runs for it.
        ("operand_counted_once", "graph", "f32_dense_epilogue_pairs*"),
    ],
)
def test_fault_that_needs_depth_is_caught_at_the_standard_level(fault, layer, cases):
    options = ["--level", "standard", "--filter", f"{layer}/{cases}"]
    assert conform(FAULTY, *options, env=planted())["passed"] > 0
    report = conform(FAULTY, *options, status=1, env=planted(fault))
    assert {failure["diagnosis"] for failure in report["failures"]} <= {
        "wrong value",
        "wrong NaN or infinity",
    }


def test_graph_is_unsupported_if_the_plugin_takes_none_of_its_nodes():
    options = ["--level", "standard", "--filter", "graph/f32_shared_filter_pairs*"]
    report = conform(FAULTY, *options, status=1, env=planted())
    assert report["unsupported"] > report["passed"] == report["failed"] == 0


def test_leak_from_malloc_is_caught():
    if "TENON_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text():
        pytest.skip("a sanitizer's malloc does not say how much is in use")
    report = conform(FAULTY, "--filter", "*/load_cycles", status=1, env=planted("malloc_leak"))
    [failure] = report["failures"]
    assert failure["diagnosis"] == "leak" and "from malloc" in failure["message"]


def test_plugin_without_a_fault_passes_the_whole_suite():
    report = conform(FAULTY, env=planted())
    assert report["layers"]["pooling2d"]["types"]["f32"]["passed"] > 0
    assert report["layers"]["softmax"]["passed"] == 0


@pytest.mark.parametrize("extensions", [EVERY_EXTENSION, "memory import queue"])
def test_sound_extensions_pass_and_each_is_checked(extensions):
    environment = planted(extensions=extensions)
    report = conform(FAULTY, "--filter", "contract/extension_*", env=environment)
    assert report["passed"] == len(set(extensions.split()) - {"import"})
    conform(FAULTY, "--filter", "*elementwise_binary*", env=environment)


@pytest.mark.parametrize(
    ("fault", "extensions", "diagnosis", "when"),
    [
        ("resize_keeps_size", "resize", "stale size", "after growing"),
        ("resize_keeps_transfer", "resize memory", "stale size", "after growing"),
        ("resize_keeps_binding", "resize", "crash", "after growing"),
        ("resize_only_grows", "resize", "overrun", "after shrinking"),
        ("resize_leaks_file", "resize", "leak", "between two sizes"),
        ("resize_skips_revisit", "resize", "overrun", "back at its first sizes"),
        # It writes past the arena, which the process may not survive.
        ("resize_keeps_scratch", "resize", "overrun or crash", ""),
    ],
)
def test_fault_in_resize_is_caught_with_its_step(fault, extensions, diagnosis, when):
    environment = planted(fault, extensions)
    report = conform(FAULTY, "--filter", contract("new_sizes"), status=1, env=environment)
    [failure] = report["failures"]
    assert failure["diagnosis"] in diagnosis.split(" or ")
    assert f"{when}, with the inputs" in failure["graph"]
    assert conform(FAULTY, "--filter", ADD, env=environment)["passed"] > 0


@pytest.mark.parametrize(
    ("fault", "cases"),
    [
        ("resize_goes_by_output", "contract/new_sizes_resize"),
        ("gate_stays_unwritten", "graph/f32_tapped_formula_[01]"),
    ],
)
def test_what_a_workload_takes_for_granted_is_varied(fault, cases):
    options = ["--filter", cases, "--level", "standard"]
    assert conform(FAULTY, *options, env=planted("", "gate"))["passed"] > 0
    assert conform(FAULTY, *options, status=1, env=planted(fault, "gate"))["passed"] == 0


@pytest.mark.parametrize("isolation", [[], ["--isolate"]], ids=["in_process", "isolated"])
@pytest.mark.parametrize(
    ("fault", "extensions", "path"),
    [
        ("", "resize", "resized"),
        ("", "resize memory queue", "resized"),
        ("", "resize memory import", "resized"),
        ("", "", "replanned"),
        ("resize_declines", "resize", "replanned"),
        ("knows_only_1_0", "resize", "replanned"),
    ],
)
def test_report_says_how_new_sizes_were_taken(fault, extensions, path, isolation):
    environment = planted(fault, extensions)
    report = conform(FAULTY, "--filter", "contract/new_sizes_quantize", *isolation, env=environment)
    counts = report["new_sizes"]
    assert counts[path] > 0.7 * sum(counts.values())
    assert path == "resized" or counts["resized"] == 0


def test_sizes_in_descriptors_and_groups_cross_isolation():
    cases = "contract/new_sizes_@(slice|pad|resize|graph)"
    counts = conform(HOST_BACKEND, "--filter", cases, "--isolate")["new_sizes"]
    assert counts["resized"] > 10 * counts["replanned"]


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_crash_or_hang_is_one_failed_case_and_the_run_goes_on(fault):
    sound = conform(FAULTY, "--filter", ADD, env=planted())
    report = conform(FAULTY, "--filter", ADD, "--timeout", 2, status=1, env=planted(fault))
    [failure] = report["failures"]
    assert (failure["case"], failure["diagnosis"]) == ("elementwise_binary/f32_add_scalar", fault)
    assert failure["graph"].startswith("binary(scalar f32, scalar f32)")
    assert report["passed"] == sound["passed"] - 1


@pytest.mark.parametrize(
    ("fault", "options"), [("declared_one_step", []), ("wrong_rounding", ["--fast-math"])]
)
def test_one_step_is_allowed_where_it_is_declared_and_is_reported(fault, options):
    report = conform(FAULTY, "--filter", QUANTIZE, *options, env=planted(fault))
    assert report["inexact"] > 0
    assert report["within_one_step"] == (fault == "declared_one_step")


def test_f16_storage_is_allowed_with_fp16():
    assert conform(FAULTY, "--filter", ADD, "--fp16", env=planted("stores_f16"))["passed"] > 0


def test_plugin_that_declines_everything_passes_no_layer():
    report = conform(
        FAULTY, "--filter", "[rs][ah][an][pk]*/*", status=1, env=planted("declines_everything")
    )
    assert set(report["layers"]) == {"rank", "shape"}
    assert (report["passed"], report["failed"]) == (0, 0)
