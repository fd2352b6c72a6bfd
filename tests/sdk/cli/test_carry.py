"""`--carry`, and timing a decoder."""

import json

import numpy as np
import pytest
from harness import HOST_BACKEND, run_model, tenon
from language_models import FORMS, HEAD, Graph, Peer, save_concat_decoder, save_merged_decoder

from .support import identity, refusal, save_array

CACHES = "--carry", "present.*=past_key_values.*"
TOTAL = "--carry", "next=total"
ONES = np.ones(2, np.float32)


@pytest.fixture
def summing(tmp_path):
    """Adds `x` to `total`, and gives the new total times `gain`."""
    g = Graph()
    g.Mul(g.Add("total", "x", outputs=["next"]), "gain", outputs=["y"])
    values = [g.declare(name, 2) for name in ("x", "total", "gain", "next", "y")]
    return g.save(tmp_path / "sum.onnx", values[:3], values[3:])


@pytest.fixture(params=FORMS)
def decoder(request, tmp_path):
    return FORMS[request.param](tmp_path / "decoder.onnx")


def test_files_skip_a_carried_input_unless_there_are_too_many(summing, tmp_path):
    assert np.array_equal(run_model(summing, [ONES, 3 * ONES], tmp_path, *TOTAL), [3 * ONES])
    inputs = [ONES, 3 * ONES, 2 * ONES]
    assert np.array_equal(run_model(summing, inputs, tmp_path, *TOTAL), [8 * ONES])


def test_a_carried_output_is_not_shown(summing, tmp_path):
    x = save_array(tmp_path / "x.npy", ONES)
    report = json.loads(tenon("run", summing, "-i", x, "-i", x, *TOTAL, "--json").stdout)
    assert [output["name"] for output in report["outputs"]] == ["y"]


def test_the_runs_of_bench_are_a_stream(summing, tmp_path):
    x = save_array(tmp_path / "x.npy", ONES)
    tenon("bench", summing, "-i", x, "-i", x, *TOTAL, "--runs", 6, "-o", tmp_path)
    assert np.array_equal(np.load(tmp_path / "output_0.npy"), 7 * ONES)


def test_caches_start_empty(decoder, tmp_path):
    peer, ids = Peer(decoder), [[3, 1, 4]]
    (logits,) = run_model(decoder, peer.inputs(ids).values(), tmp_path, *CACHES)
    np.testing.assert_allclose(logits, peer.step(ids), atol=1e-4)


def after_a_prompt(decoder, directory):
    """The arguments for the token that follows one, and its logits."""
    peer = Peer(decoder)
    peer.step([[3, 1, 4, 1, 5]])
    np.savez(directory / "inputs.npz", **peer.inputs([[9]]), **peer.caches)
    return [decoder, "-i", directory / "inputs.npz", *CACHES], peer.step([[9]])


def test_bench_cuts_a_cache_back_between_runs(decoder, tmp_path):
    arguments, expected = after_a_prompt(decoder, tmp_path)
    tenon("bench", *arguments, "--runs", 3, "-o", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, atol=1e-4)


def test_plan_and_diff_see_the_updates_of_the_caches(decoder, tmp_path):
    arguments, _ = after_a_prompt(decoder, tmp_path)
    plan = json.loads(tenon("plan", *arguments, "--json").stdout)
    assert [entry["op"] for entry in plan.values()].count("cache_update") == 4
    report = json.loads(tenon("diff", *arguments, "--backend", HOST_BACKEND, "--json").stdout)
    assert report["departure"] is None and report["compared"] > 10


def test_bench_decodes(decoder, tmp_path):
    options = "--prompt", 120, "--tokens", 12, "--runs", 2
    result = tenon("bench", decoder, *options, "-o", tmp_path, "--profile", tmp_path / "trace")
    report = json.loads(result.stdout)
    assert (report["prompt_tokens"], report["decode_tokens"], report["runs"]) == (120, 12, 2)
    assert f"12 tokens, {report['decode_tokens_per_s']:8.1f} a second" in result.stderr
    assert f"120 tokens, {report['prompt_tokens_per_s']:8.1f} a second" in result.stderr
    assert "cache_update" in result.stderr
    expected = Peer(decoder).step([np.arange(132) % 32])[:, -1:]
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), expected, atol=1e-4)


def test_the_size_of_a_head_comes_from_the_config_beside_the_model(tmp_path):
    model = FORMS["grouped"](tmp_path / "model.onnx", head="kv_cache_dim")
    arguments = "bench", model, "--prompt", 2, "--tokens", 2, "--runs", 1, "-o", tmp_path
    assert "--shape" in tenon(*arguments, status=1).stderr
    config = {"model": {"decoder": {"head_size": HEAD}}}
    (tmp_path / "genai_config.json").write_text(json.dumps(config))
    tenon(*arguments, "--shape", "batch=3")
    assert np.load(tmp_path / "output_0.npy").shape == (3, 1, 64)


@pytest.mark.parametrize("options", [(), CACHES], ids=["plain", "carried"])
def test_bench_makes_the_inputs_of_an_export_by_genai(options, tmp_path):
    model = FORMS["grouped"](tmp_path / "model.onnx", head="kv_cache_dim")
    config = {"model": {"decoder": {"head_size": HEAD}}}
    (tmp_path / "genai_config.json").write_text(json.dumps(config))
    tenon("bench", model, *options, "--shape", "batch=16", "--runs", 2, "-o", tmp_path)
    assert np.load(tmp_path / "output_0.npy").shape == (16, 1, 64)


@pytest.mark.parametrize("options", [(), CACHES], ids=["plain", "carried"])
def test_a_missing_mask_covers_the_caches_and_the_tokens(decoder, options, tmp_path):
    peer, ids = Peer(decoder), [[9, 2, 6]]
    peer.step([[3, 1, 4, 1, 5]])
    given = {name: x for name, x in peer.inputs(ids).items() if name != "attention_mask"}
    np.savez(tmp_path / "inputs.npz", **given, **peer.caches)
    tenon("bench", decoder, "-i", tmp_path / "inputs.npz", *options, "--runs", 2, "-o", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), peer.step(ids), atol=1e-4)


def test_bench_decodes_with_a_merged_decoder(tmp_path):
    model = save_merged_decoder(tmp_path / "merged.onnx")
    options = "--prompt", 1, "--tokens", 3, "--runs", 1, "--shape", "frames=9", "--json"
    result = tenon("bench", model, *options)
    assert json.loads(result.stdout)["decode_tokens_per_s"] > 0
    assert "a second" not in result.stderr


def test_refusals(summing, tmp_path):
    assert "OUTPUT=INPUT" in refusal("plan", summing, "--carry", "next", status=2)
    assert "nothing" in refusal("plan", summing, "--carry", "nothing=total")
    assert "input_ids" in refusal("bench", identity(tmp_path, [2]), "--tokens", 1)
    short = save_concat_decoder(tmp_path / "short.onnx", limit=10)
    assert "size 10" in refusal("bench", short, "--prompt", 8, "--tokens", 3)
