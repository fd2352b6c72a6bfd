"""Placement by cost, by measurement and by pins, as `tenon plan` shows it."""

import json
import re
from pathlib import Path

import encoders
import numpy as np
import pytest
from harness import HOST_BACKEND, corpus, run_model, tenon

from .support import (
    ANE,
    NPU,
    dispatches,
    failure,
    node,
    plan_of,
    plugin,
    sandwich,
    save_graph,
    save_input,
    totals,
)

# With the ops that these two would be lowered to.
PAD_AND_CONVOLUTION = "pad,conv2d,gather,concat"


def demo_beside_ane(transfer_us):
    ane = plugin(ANE, decline=PAD_AND_CONVOLUTION, transfer_us=transfer_us)
    return plan_of("demo", *ane, "--threads", 1)


def test_the_demo_has_the_shape_of_core_mls_plans():
    plan = plan_of("demo")
    assert sum(entry["cost"] for entry in plan.values()) == pytest.approx(100, abs=0.01)
    for number, (key, entry) in enumerate(plan.items()):
        assert re.fullmatch(rf"{number}_{entry['op']}_\w+", key)
        assert list(entry)[:3] == ["dispatch", "supported", "cost"]
        assert entry["dispatch"] in entry["supported"]
        assert (entry["version"], entry["partition"]) == (1, 0)
        assert entry["source"] and entry["estimated_us"] > 0
    costliest = sorted(plan.values(), key=lambda entry: -entry["cost"])[:2]
    assert {entry["source"][0] for entry in costliest} == {"dft_real", "dft_imaginary"}


def test_the_hosts_estimate_follows_its_vector_width_and_refs_does_not(tmp_path):
    model = save_graph(tmp_path / "relu.onnx", [node("Relu", ["x"], "y")], (600, 1000))
    work_us = (600_000 / 60 + 2 * 4 * 600_000 / 30) / 1000
    gain = 2 if "avx512bw" in Path("/proc/cpuinfo").read_text() else 1
    for backend, us in ((HOST_BACKEND, 0.02 + work_us / gain), ("ref", 30 * (0.02 + work_us))):
        [entry] = plan_of(model, "--backend", backend, "--threads", 1).values()
        assert entry["estimated_us"] == pytest.approx(us, rel=1e-4)


def estimated_us(model, threads):
    plan = plan_of(model, "--backend", HOST_BACKEND, "--threads", threads)
    return sum(entry["estimated_us"] for entry in plan.values())


def test_many_threads_share_the_memorys_speed(tmp_path):
    model = save_graph(tmp_path / "relu.onnx", [node("Relu", ["x"], "y")], (6000, 10000))
    gigabytes_a_second = 2 * 4 * 60_000_000 / estimated_us(model, 32) / 1000
    assert 60 < gigabytes_a_second <= 120


def test_sixteen_threads_are_estimated_near_what_a_server_took():
    if "avx512bw" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs a host with AVX-512, like the server")
    model = corpus() / "models" / "mobilenet_v2_224_int8.tflite"
    assert estimated_us(model, 16) == pytest.approx(770, rel=0.15)


def test_an_f16_model_has_no_more_casts_on_avx_with_fp16(tmp_path):
    if HOST_BACKEND != "avx":
        pytest.skip("needs avx")
    model = encoders.bert(tmp_path / "bert.onnx", 1, 32, layers=1, dtype=np.float16)
    assert list(plan_of(model, "--backend", "avx", "--fp16")) == list(
        plan_of(model, "--backend", "avx")
    )


def test_with_costly_transfers_the_cheap_ops_stay_on_the_cpu():
    plan = demo_beside_ane(transfer_us=1_000_000)
    assert set(dispatches(plan)) == {HOST_BACKEND}
    for entry in plan.values():
        declined = entry["op"] in ("pad", "conv2d")
        assert ("ane" in entry["supported"]) != declined
        assert entry["declined"].get("ane", "").startswith("it has no") == declined
    assert totals(plan)["partitions"] == 1


def test_with_free_transfers_the_cheap_ops_move():
    for entry in demo_beside_ane(transfer_us=0).values():
        assert entry["dispatch"] == (HOST_BACKEND if entry["op"] in ("pad", "conv2d") else "ane")


def test_a_long_stretch_moves_where_an_island_does_not():
    placed = {(e["source"][0], e["op"]): e["dispatch"] for e in demo_beside_ane(50).values()}
    assert placed["pad", "reshape"] == HOST_BACKEND
    assert placed["mel", "matmul"] == placed["bands_first", "transpose"] == "ane"


def test_the_missing_op_is_the_costliest_that_was_declined():
    (missing,) = [op for op in totals(demo_beside_ane(0))["missing_ops"] if op["backend"] == "ane"]
    assert (missing["op"], missing["nodes"]) == ("conv2d", 2)


@pytest.mark.skipif(HOST_BACKEND == "ref", reason="there is no vectorised backend")
@pytest.mark.parametrize("isolate", [[], ["--isolate"]])
def test_a_slow_backend_without_estimates_is_used_only_when_named(tmp_path, isolate):
    """The proxy hands the product to the scalar reference backend."""
    model = save_graph(tmp_path / "m.onnx", [node("MatMul", ["x", "x"], "y")], (192, 192))
    options = [*plugin(ANE), "--threads", 1, *isolate]
    assert dispatches(plan_of(model, *options)) == [HOST_BACKEND]
    assert dispatches(plan_of(model, *options, "--backend", "ane")) == ["ane"]


def test_totals_count_partitions_and_transfers(tmp_path):
    plan = plan_of(sandwich(tmp_path), *plugin(NPU), "--backend", "npu")
    assert dispatches(plan) == ["npu", HOST_BACKEND, "npu"]
    assert [entry["partition"] for entry in plan.values()] == [0, 1, 2]
    assert [entry["inputs"] for entry in plan.values()] == [[], [0], [1, 1]]
    assert totals(plan)["transfer_bytes"] == 4 * (4 * 8 * 4)


def test_threads_shorten_the_hosts_estimate_of_large_nodes_only(tmp_path):
    def speed_up(side):
        model = save_graph(tmp_path / "m.onnx", [node("MatMul", ["x", "x"], "y")], (side, side))
        one, four = (totals(plan_of(model, "--threads", n))["estimated_us"] for n in (1, 4))
        return one / four

    assert speed_up(4) == 1
    assert 2 < speed_up(256) < 4


@pytest.mark.skipif(HOST_BACKEND == "ref", reason="there is no vectorised backend")
def test_only_a_vectorised_host_is_expected_to_gain_from_winograd(tmp_path):
    def estimate(backend, dilation):
        conv = node("Conv", ["x", "w"], "y", dilations=[dilation] * 2, pads=[dilation] * 4)
        weights = {"w": np.ones((64, 64, 3, 3), np.float32)}
        model = save_graph(tmp_path / "m.onnx", [conv], (1, 64, 32, 32), weights)
        plan = plan_of(model, "--backend", backend, "--threads", 1).values()
        return sum(entry["estimated_us"] for entry in plan if entry["op"] == "conv2d")

    assert estimate(HOST_BACKEND, 2) / estimate(HOST_BACKEND, 1) == pytest.approx(1.5, rel=0.02)
    assert estimate("ref", 2) == estimate("ref", 1)


def test_the_npu_knows_that_a_depthwise_convolution_wastes_its_bursts(tmp_path):
    """Both have as many products and results, but the chip computes four dense results at once."""

    def estimate(channels):
        conv = node("Conv", ["x", "w"], "y", group=channels)
        weights = {"w": np.ones((8, 1, 3, 3), np.float32)}
        model = save_graph(tmp_path / "m.onnx", [conv], (1, channels, 16, 16), weights)
        plan = plan_of(model, *plugin(NPU), "--backend=npu").values()
        (entry,) = [e for e in plan if e["op"].endswith("conv2d")]
        assert entry["dispatch"] == "npu"
        return entry["estimated_us"]

    assert estimate(8) == pytest.approx(4 * estimate(1), rel=0.01)


def test_measuring_replaces_a_false_estimate(tmp_path):
    """The proxy claims 1 ns for what the scalar reference backend then computes."""
    model = save_graph(tmp_path / "m.onnx", [node("MatMul", ["x", "x"], "y")], (64, 64))
    (claimed,) = plan_of(model, *plugin(ANE, transfer_us=0)).values()
    (measured,) = plan_of(model, *plugin(ANE, transfer_us=0), "--measure").values()
    assert (claimed["dispatch"], claimed["estimated_us"]) == ("ane", 0.001)
    assert measured["estimated_us"] > 0.1


def test_timings_are_kept_and_read_from_the_cache(tmp_path):
    cache = tmp_path / "cache"
    command = [sandwich(tmp_path), "--measure", "--cache", cache, "--threads", 1]

    def stored():
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*") if path.is_file()}

    first = plan_of(*command)
    kept = stored()
    assert len(kept) == 1
    assert plan_of(*command) == first
    assert stored() == kept
    plan_of(*command, "--threads", 2)
    assert len(stored()) == 2
    for path in stored():
        path.write_bytes(path.read_bytes()[:-3])
    assert dispatches(plan_of(*command)) == dispatches(first)


def test_timings_taken_under_a_pin_do_not_stand_for_the_whole_model(tmp_path):
    """The proxy's false 1 ns would stay on the node that the pin kept it from running."""
    pins = tmp_path / "pins.json"
    pins.write_text(json.dumps({"any": {"source": ["second"], "dispatch": "ref"}}))
    nodes = [node("MatMul", ["x", "x"], "first"), node("MatMul", ["first", "x"], "second")]
    model = save_graph(tmp_path / "m.onnx", nodes, (64, 64))
    command = [model, *plugin(ANE, transfer_us=0), "--measure", "--cache", tmp_path / "cache"]
    plan_of(*command, "--plan", pins)
    assert all(entry["estimated_us"] > 0.1 for entry in plan_of(*command).values())


def test_new_tuning_data_makes_only_its_backend_be_measured_again(tmp_path):
    cache = tmp_path / "cache"
    command = [sandwich(tmp_path), *plugin(NPU), "--measure", "--cache", cache]
    tuning = tmp_path / "npu.tuning"
    tuning.write_text('tenon-tuning 1\nnpu "Simulated NPU" any measured burst=8\n')

    def count_stored(*options):
        plan_of(*command, *options)
        return sum(path.is_file() for path in cache.rglob("*"))

    untuned = count_stored()
    assert count_stored("--tuning", tuning) == untuned + 1


def edited_plan(directory, model, edit):
    plan = plan_of(model)
    edit(list(plan.values()))
    (directory / "plan.json").write_text(json.dumps(plan))
    return directory / "plan.json"


def test_an_edited_plan_pins_nodes_and_the_model_still_runs(tmp_path):
    model = sandwich(tmp_path)

    def move(entries):
        entries[0]["dispatch"] = "npu"
        entries[1]["dispatch"] = "ref"

    options = [*plugin(NPU), "--plan", edited_plan(tmp_path, model, move)]
    assert dispatches(plan_of(model, *options)) == ["npu", "ref", HOST_BACKEND]
    x, _ = save_input(tmp_path)
    np.testing.assert_allclose(
        run_model(model, [x], tmp_path, *options)[0], np.sin(2 * x) ** 2, atol=1e-6
    )


def test_nodes_that_a_plan_leaves_out_are_placed_as_usual(tmp_path):
    pins = tmp_path / "pins.json"
    pins.write_text(json.dumps({"any": {"source": ["same"], "occurrence": 2, "dispatch": "ref"}}))
    plan = plan_of(sandwich(tmp_path, ["same"] * 3), "--plan", pins)
    assert dispatches(plan) == [HOST_BACKEND, HOST_BACKEND, "ref"]


def test_a_pin_is_not_undone_by_measuring(tmp_path):
    model = sandwich(tmp_path)
    pins = edited_plan(tmp_path, model, lambda entries: entries[0].update(dispatch="npu"))
    assert dispatches(plan_of(model, *plugin(NPU), "--plan", pins, "--measure"))[0] == "npu"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"dispatch": "npu"}, 'cannot pin "wave" to npu: the chip has no unary instruction'),
        ({"dispatch": "acme"}, 'cannot pin "wave" to acme: the backends in use are npu, '),
        ({"source": ["wav"]}, "the graph has no such node"),
        ({"occurrence": 1}, "no such node with occurrence 1"),
        ({"source": ["double"], "dispatch": "npu"}, f"it is pinned to {HOST_BACKEND} too"),
        ({"source": []}, 'has no "source", by which pins go'),
        ({"occurrence": -1}, 'a whole number from 0 up as "occurrence"'),
        ({"dispatch": None}, 'needs a backend\'s id as "dispatch"'),
        ({"version": 2}, "has plan format 2; this program reads up to 1"),
    ],
)
def test_a_pin_that_cannot_hold_says_why(tmp_path, change, reason):
    model = sandwich(tmp_path)
    pins = edited_plan(tmp_path, model, lambda entries: entries[1].update(change))
    assert reason in failure("plan", model, *plugin(NPU), "--plan", pins)


def test_a_pin_cannot_reach_past_strict(tmp_path):
    model = sandwich(tmp_path)
    pins = edited_plan(tmp_path, model, lambda entries: entries[1].update(dispatch="ref"))
    result = tenon(
        "plan", model, *plugin(ANE), "--backend=ane", "--strict", "--plan", pins, status=1
    )
    assert "the backends in use are ane" in result.stderr
