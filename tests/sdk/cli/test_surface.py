"""The options and JSON fields of release 1.0. Later releases add to them, and remove none."""

import json
import re

import numpy as np
import pytest
from conformance_runs import FAULTY as NONCONFORMING
from conformance_runs import planted
from harness import corpus, tenon

from ...system.plans.support import FAULTY, NPU, plugin, sandwich
from ...system.tuning.support import convolutions
from .support import identity, save_array

# "=" follows an option that takes a value, and a short form stands before its long one.
MODEL = "--signature= --memory-budget= --plugin="
BACKEND = "--device= --threads= --fast-math --fp16 --tuning= --cache= --option= --isolate"
PLACED = f"{MODEL} {BACKEND} --backend= --strict --measure --plan= --isolate-timeout= --json"
FED = f"{PLACED} -i--input= --shape= --mean= --std= --sample-rate="
OPTIONS = {
    "demo": f"{PLACED} -o--output= --profile=",
    "backends": "--plugin= --isolate-timeout= --json",
    "info": f"{MODEL} --json",
    "run": f"{FED} -o--output= --labels= --profile= --dump=",
    "bench": f"{FED} -o--output= --runs= --profile=",
    "conform": f"{BACKEND} --plugin= --filter= --seed= --case= --junit= --bench --timeout= --list "
    "--model= --signature= -i--input= --shape= --carry= --pixels= --bgr --mean= --std= "
    "--sample-rate= --level= --json",
    "plan": f"{FED} --from= --html=",
    "diff": f"{FED} -o--output=",
    "tune": f"{FED} --level= --budget=",
    "tuning": "-o--output= --format= --json",
    "new": "",
}

TENSOR = "name type shape"
OUTPUT = f"{TENSOR} min max mean nans"
PLUGIN = "id description path"
COUNTS = "passed failed unsupported lowered inexact"


@pytest.mark.parametrize("command", OPTIONS)
def test_options(command):
    rows = re.findall(r"^  (?:(-\w),|   ) (--[\w-]+)( \S)?", tenon(command, "--help").stdout, re.M)
    forms = [(letter, name + "=" * bool(value)) for letter, name, value in rows]
    offered = {prefix + name for letter, name in forms for prefix in ("", letter)}
    assert {*OPTIONS[command].split(), "-h--help"} - offered == set()


def report(*arguments, **options):
    return json.loads(tenon(*arguments, "--json", **options).stdout)


def assert_has(value, fields):
    assert set(fields.split()) - value.keys() == set()


def test_fields_of_backends(tmp_path):
    (tmp_path / "broken.so").touch()
    found = report("backends", "--plugin", tmp_path / "broken.so", env={"PATH": ""})
    backends = {backend["id"]: backend for backend in found["backends"]}
    assert_has(backends["ref"], f"{PLUGIN} rank devices")
    assert_has(backends["ref"]["devices"][0], "name driver software")
    assert_has(backends["tosa"], "reason")
    assert_has(found["readers"][0], PLUGIN)
    assert_has(found["rejected"][0], "path reason")


def test_fields_of_info_run_and_bench(tmp_path):
    model = identity(tmp_path, [2])
    info = report("info", model)
    assert_has(info, "format file_bytes ops")
    assert_has(info["inputs"][0], TENSOR)
    assert_has(info["outputs"][0], TENSOR)
    (tmp_path / "labels").write_text("a\nb\n")
    x = save_array(tmp_path / "x.npy", np.float32([1, 2]))
    run = report("run", model, "-i", x, "--labels", tmp_path / "labels", "--backend", "ref")
    assert_has(run["outputs"][0], OUTPUT)
    assert_has(run["classes"][0], "index label score")
    times = "median_ms min_ms p90_ms load_ms first_run_ms peak_rss_mb start_rss_mb runs"
    assert_has(report("bench", model, "--runs", 1, "--backend", "ref"), times)


def test_fields_of_a_quantized_tensor():
    info = report("info", corpus() / "models" / "resnet8_int8.tflite")
    assert_has(info["inputs"][0], "scale zero_point")


def test_fields_of_demo(tmp_path):
    demo = report("demo", "-o", tmp_path)
    assert_has(demo, "run_ms features spectrogram")
    assert_has(demo["outputs"][0], OUTPUT)


def test_fields_of_plan(tmp_path):
    first, *_ = report("plan", sandwich(tmp_path), *plugin(NPU), "--backend", "npu").values()
    assert_has(first, "dispatch supported cost version partition source occurrence op inputs")
    assert_has(first, "output estimated_us step workload lowered declined")
    assert_has(first["totals"], "partitions transfer_bytes peak_bytes estimated_us")
    assert_has(first["totals"]["missing_ops"][0], "backend op nodes cost_us")


def test_fields_of_diff(tmp_path):
    faulty = [*plugin(FAULTY, fault="wave"), "--backend", "faulty"]
    diff = report("diff", sandwich(tmp_path), *faulty, "-o", tmp_path / "case", status=1)
    assert_has(diff, "backend reference compared unverified")
    assert_has(diff["departure"], "backend step workload diagnosis message reproducer")
    assert_has(diff["departure"]["nodes"][0], "name op output")
    assert_has(diff["departure"]["step_nodes"][0], "name op output")


def test_fields_of_tune_and_tuning(tmp_path):
    model, rows = convolutions(tmp_path / "model.onnx", [3, 4]), tmp_path / "rows"
    tuned = report("tune", model, *plugin(NPU), "--backend", "npu", "--tuning", rows)
    assert_has(tuned, "file tuned complete tuning_ms")
    (entry,) = report("tuning", "show", rows)["entries"]
    assert_has(entry, "key lws plugin device measured parameters")
    assert_has(report("tuning", "merge", rows, "-o", rows), "file written left_out")


def test_fields_of_conform():
    case = "elementwise_binary/f32_add_0"
    assert report("conform", "--list", "--filter", case)["cases"] == [case]
    passed = report("conform", NONCONFORMING, "--filter", case, "--bench", env=planted())
    assert_has(passed, f"{COUNTS} backend seed within_one_step cpu_backend")
    layer = passed["layers"]["elementwise_binary"]
    assert_has(layer, f"{COUNTS} ops")
    assert_has(layer["types"]["f32"], COUNTS)
    assert_has(layer["bench"], "cases plugin_ms cpu_ms")
    failed = report("conform", NONCONFORMING, "--filter", case, env=planted("imprecise"), status=1)
    assert_has(failed["failures"][0], "case diagnosis graph message repeat")
