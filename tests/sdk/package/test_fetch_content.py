"""A backend project that builds Tenon itself, from this repository's last commit."""

import json
import os
import subprocess

import numpy as np
import pytest
from harness import ROOT, corpus, require, run_model, tenon


@pytest.mark.skipif(not os.environ.get("CI"), reason="it builds all of Tenon again; set CI=true")
def test_a_project_fetches_and_builds_tenon(tmp_path):
    require((ROOT / ".git").exists(), "a git checkout")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    tenon("new", "acme", cwd=tmp_path)
    build = tmp_path / "acme/build"
    fetch = [f"-DTENON_GIT_URL={ROOT.as_uri()}", f"-DTENON_GIT_TAG={commit}"]
    subprocess.run(["cmake", "-G", "Ninja", "-S", build.parent, "-B", build, *fetch], check=True)
    subprocess.run(["cmake", "--build", build], check=True)

    fetched = (build / "_deps/tenon-build/bin/tenon",)
    plugin = build / "libtenon-acme.so"
    report = json.loads(tenon("conform", plugin, "--level=quick", "--json", command=fetched).stdout)
    assert report["passed"] > 0
    subprocess.run(["cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path], check=True)
    listing = subprocess.check_output(
        ["dpkg-deb", "--contents", *tmp_path.glob("*.deb")], text=True
    )
    files = [line.split()[-1] for line in listing.splitlines() if not line.endswith("/")]
    assert files == ["./usr/lib/tenon/libtenon-acme.so"]

    model = corpus() / "models/resnet8_fp32.tflite"
    case = corpus() / "expected/resnet8_fp32.tflite"
    options = ["--plugin", plugin, "--backend", "acme"]
    (scores,) = run_model(model, [case / "input_0.npy"], tmp_path, *options, command=fetched)
    np.testing.assert_allclose(scores, np.load(case / "output_0.npy"), atol=2e-4)
    plan = json.loads(tenon("plan", model, "--json", *options, command=fetched).stdout)
    assert sum(node["dispatch"] == "acme" for node in plan.values()) == 3
