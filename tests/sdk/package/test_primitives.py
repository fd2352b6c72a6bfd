"""The backend that `tenon new --template primitives` writes, as it is built in the tree."""

import pytest
from conformance_runs import conform
from corpus_cases import CASES, load_outputs, numbered_files, relative_error
from harness import BUILD, ROOT, corpus, run_model, tenon

PLUGIN = BUILD / "lib/tenon-examples/libtenon-sample-primitives.so"
SOURCE = ROOT / "sdk/samples/backend/primitives"
LARGE = ("deeplab", "magika", "mobilenet_v2", "ppocr", "squeezenet", "ssd", "super", "yunet")


@pytest.mark.parametrize("level", ["quick", pytest.param("standard", marks=pytest.mark.long)])
def test_it_conforms_with_nothing_unsupported(level):
    report = conform(PLUGIN, "--level", level)
    assert report["passed"] >= 5000
    assert (report["unsupported"], report["inexact"]) == (0, 0)


@pytest.mark.parametrize(
    "case",
    [pytest.param(it, marks=[pytest.mark.long] * it.startswith(LARGE)) for it in CASES],
)
def test_it_runs_a_model_with_no_other_backend(case, tmp_path):
    name = case.split("/")[0]
    directory = corpus() / "expected" / case
    inputs = numbered_files(directory, "input")
    options = ["--plugin", PLUGIN, "--backend", "sample-primitives", "--strict"]
    actual = run_model(corpus() / "models" / name, inputs, tmp_path, *options)
    assert relative_error(name, actual, load_outputs(directory)) <= 1


def test_new_writes_that_source_with_another_id(tmp_path):
    tenon("new", "acme", "--template", "primitives", cwd=tmp_path)
    written = {path.name: path.read_text() for path in tmp_path.glob("acme/*.[ch]")}
    assert written == {
        path.name: path.read_text().replace("sample-primitives", "acme")
        for path in SOURCE.iterdir()
    }


def test_new_refuses_an_unknown_template(tmp_path):
    refusal = tenon("new", "acme", "--template", "gpu", status=2, cwd=tmp_path).stderr
    assert 'minimal or primitives, not "gpu"' in refusal
    assert list(tmp_path.iterdir()) == []
