"""What `tenon conform` selects, prints and writes."""

import csv
import os
import pty
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from conformance_runs import FAULTY, conform, planted
from harness import BUILD, SHARED, TENON, require, tenon

ADD = "elementwise_binary/f32_add_*"


def case_names(*options):
    return tenon("conform", "--list", *options).stdout.splitlines()


def test_there_are_thousands_of_cases_with_a_name_each():
    names = case_names()
    assert len(set(names)) == len(names)
    assert sum(not name.startswith("contract/") for name in names) >= 5000


def test_each_level_has_the_cases_of_the_one_before():
    quick, standard, deep = (case_names("--level", name) for name in ("quick", "standard", "deep"))
    assert set(quick) < set(standard) < set(deep)
    assert any(name.endswith("_2gib") for name in set(deep) - set(standard))
    assert case_names() == standard


def test_every_layer_of_arm_nn_has_cases():
    require((SHARED / "layers.tsv").is_file(), f"layers.tsv in {SHARED}")
    with (SHARED / "layers.tsv").open() as file:
        layers = {row["layer"] for row in csv.DictReader(file, delimiter="\t")}
    assert len(layers) == 63
    assert layers <= {name.split("/")[0] for name in case_names()}


def test_filter_that_matches_nothing_does_not_pass():
    result = tenon("conform", "ref", "--filter", "no_such_layer/*", status=1)
    assert 'no case matches "no_such_layer/*"' in result.stderr


def test_filter_of_only_unsupported_cases_does_not_pass_and_gives_the_reason():
    result = tenon("conform", FAULTY, "--filter", "top_k/f32_largest_0", status=1, env=planted())
    assert "ran none of the cases" in result.stderr
    assert "no such kernel" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "needs PLUGIN.so|ID"),
        (["ref", "--seed", "-1"], 2, "--seed needs a whole number"),
        (["ref", "--level", "high"], 2, "--level is quick, standard or deep"),
        (["acme"], 1, 'no backend "acme"'),
        (["missing.so"], 1, "missing.so"),
        (["ref", "--option", "ref.colour=red"], 1, "colour"),
        (["ref", "--device", "7"], 1, "device"),
        (["ref", "--tuning", "missing.txt"], 1, "cannot read missing.txt"),
        (["ref", "--tuning", __file__], 1, "test_command.py"),
        (["ref", "--plugin", "missing.so"], 1, "missing.so"),
        (["ref", "--junit", "missing/report.xml"], 1, "cannot write missing/report.xml"),
    ],
)
def test_mistake_gets_one_error(arguments, status, words, tmp_path):
    result = tenon("conform", *arguments, status=status, cwd=tmp_path)
    [line] = result.stderr.splitlines()
    assert words in line
    assert result.stdout == ""


def test_rejected_plugin_gets_the_loaders_reason():
    result = tenon("conform", FAULTY, status=1, env=planted("future_abi"))
    assert "was built for plugin ABI 2." in result.stderr


def test_file_in_the_working_directory_needs_no_path(tmp_path):
    shutil.copy(FAULTY, tmp_path / "mine.so")
    report = conform("mine.so", "--filter", "contract/struct_sizes", env=planted(), cwd=tmp_path)
    assert (report["backend"], report["passed"]) == ("faulty", 1)


def test_printed_command_repeats_the_failure(tmp_path):
    plugin = tmp_path / "it's a $plugin.so"
    shutil.copy(FAULTY, plugin)
    environment = planted("imprecise") | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
    cases = "elementwise_binary/f32_add_[01]"
    options = ["--filter", cases, "--seed", 12, "--level", "quick", "--threads", 3]
    options += ["--isolate", "--timeout", 99]
    text = tenon("conform", plugin, *options, status=1, env=environment).stdout
    name, _, found, repeat = text[text.index("FAILED") :].splitlines()[:4]
    command = repeat.removeprefix("  repeat: ")
    assert shlex.split(command)[5:] == [str(word) for word in options[2:]]
    again = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert name in again.stdout and found in again.stdout
    assert "0 passed (0 through lowering), 1 failed" in again.stdout


def test_seed_changes_the_cases():
    def graphs(seed):
        options = ["--filter", ADD, "--seed", seed]
        report = conform(FAULTY, *options, status=1, env=planted("unwritten_output"))
        return [failure["graph"] for failure in report["failures"]]

    assert graphs(1) == graphs(1) != graphs(2)


def test_junit_has_every_case_and_keeps_text_as_text(tmp_path):
    path = tmp_path / "report.xml"
    options = ["--filter", "elementwise_binary/f32_*", "--junit", path]
    report = conform(FAULTY, *options, status=1, env=planted("failed_run"))
    root = ElementTree.parse(path).getroot()
    assert len(root.findall(".//testcase")) == int(root.get("tests"))
    assert int(root.get("tests")) == report["passed"] + report["failed"] + report["unsupported"]
    assert len(root.findall(".//failure")) == report["failed"] > 0
    assert len(root.findall(".//skipped")) == report["unsupported"] > 0
    assert '<&"]]> \ufffd\ufffd café' in root.find(".//failure").get("message")


def test_what_a_plugin_prints_stays_out_of_the_report():
    assert conform(FAULTY, "--filter", ADD, env=planted("chatter"))["passed"] > 0


def test_pass_through_lowering_is_marked():
    direct = conform("ref", "--filter", "softmax/f32_*")
    lowered = conform("ref", "--filter", "softmax/f32_*", "--option", "ref.primitives=1")
    assert direct["lowered"] == 0
    assert lowered["lowered"] == lowered["passed"] == direct["passed"]


def test_bench_times_the_plugin_beside_the_cpu_backend():
    report = conform(FAULTY, "--filter", ADD, "--bench", env=planted())
    times = report["layers"]["elementwise_binary"]["types"]["f32"]["bench"]
    assert report["cpu_backend"] in ("avx", "neon", "ref")
    assert times["cases"] > 0 and times["plugin_ms"] > 0 and times["cpu_ms"] > 0
    assert (
        "ratio"
        in tenon(
            "conform", FAULTY, "--filter", ADD, "--bench", "--level=quick", env=planted()
        ).stdout
    )


def test_progress_is_drawn_on_a_terminal_only():
    command = [TENON, "conform", "ref", "--filter", "floor/f32_plain_[0-3]"]
    assert tenon(*command[1:]).stderr == ""
    terminal, program_end = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=program_end, check=True)
    assert b"] 1/4, 0 failed, floor" in os.read(terminal, 4096)
    os.close(terminal)
    os.close(program_end)


@pytest.mark.parametrize("fault", ["crash", "imprecise"])
def test_fail_fast_stops_at_the_first_failure_and_the_run_is_partial(fault):
    whole = conform(FAULTY, "--filter", ADD, status=1, env=planted(fault))
    report = conform(FAULTY, "--filter", ADD, "--fail-fast", status=1, env=planted(fault))
    assert [failure["case"] for failure in report["failures"]] == [whole["failures"][0]["case"]]
    assert report["passed"] + report["failed"] < whole["passed"] + whole["failed"]
    assert "--fail-fast stopped it" in report["partial_reasons"][-1]
    assert ") add" in report["failures"][0]["graph"]


def test_summary_counts_the_cases_that_did_not_apply():
    def summary(cases):
        return tenon("conform", "ref", "--level", "quick", "--filter", cases).stdout

    text = summary("@(floor/f32_*_0|contract/extension_queue|contract/extension_timing)")
    assert "Cases that did not apply to this plugin: 2.\n" in text
    assert "0 failed, 0 unsupported" in text
    assert "did not apply" not in summary("floor/f32_*_0")
