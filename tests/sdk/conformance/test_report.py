"""The report for a customer, as JSON and as a page."""

import datetime
import hashlib
import json
import os
import platform
import signal
import subprocess
from html.parser import HTMLParser

import pytest
from conformance_runs import COARSE, FAULTY, coarse, conform, is_sanitized, planted
from harness import TENON, tenon


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_report_says_what_was_tested_and_how(tmp_path):
    cases = "fully_connected/f32_*_[0-3]"
    options = ["--filter", cases, "--seed", 77, "--threads", 3, "--fast-math", "--level", "quick"]
    start = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
    environment = coarse("bf16", "bf16 only_dense") | {"TZ": "XXX-9"}
    report = conform(COARSE, *options, "--html", tmp_path / "r.html", env=environment)
    date = datetime.datetime.strptime(report["date"], "%Y-%m-%dT%H:%M:%S%z")
    assert start <= date <= datetime.datetime.now(datetime.UTC)
    assert report["tenon"]["version"] in tenon("--version").stdout
    plugin = report["plugin"]
    assert plugin["sha256"] == hashlib.sha256(COARSE.read_bytes()).hexdigest()
    assert (plugin["abi"], plugin["known_abi"]) == (report["tenon"]["abi"], "1.0")
    assert plugin["version"] == '2.4 <b>&"\x1b[2J\ufffd'
    assert report["system"]["machine"] == platform.machine()
    assert (report["level"], report["seed"], report["filter"]) == ("quick", 77, cases)
    assert (report["options"]["threads"], report["options"]["fast_math"]) == (3, True)
    assert report["relaxed"] == report["passed"] == report["bench"]["cases"] > 0
    assert report["precisions"][0]["ops"] == ["fully_connected"]
    assert (report["partial"], report["conforms"]) == (True, False)
    assert len(report["partial_reasons"]) == 2

    page = Page(tmp_path / "r.html")
    shown = [plugin["sha256"], report["date"], report["repeat"], *report["partial_reasons"]]
    shown += ["Partial run", "bf16 with f32 accumulators", f"{report['bench']['plugin_ms']:.3f}"]
    assert [text for text in shown if text not in page.text] == []
    assert "Passed." not in page.text
    assert "</title><script>alert(1)</script>" in page.text and '2.4 <b>&"' in page.text
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)


def test_page_has_every_failure_as_text(tmp_path):
    options = ["--filter", "elementwise_binary/f32_add_?", "--html", tmp_path / "r.html"]
    report = conform(FAULTY, *options, env=planted("failed_run"), status=1)
    text = Page(tmp_path / "r.html").text
    assert text.count('<&"]]> \ufffd\ufffd café') == report["failed"] > 1
    assert all(failure["repeat"] in text for failure in report["failures"])


@pytest.mark.skipif(is_sanitized(), reason="the standard level is too slow with sanitizers")
def test_only_a_whole_run_conforms(tmp_path):
    report = conform(
        COARSE, "--level=standard", "--threads", 1, "--html", tmp_path / "r.html", env=coarse()
    )
    assert (report["conforms"], report["partial"], report["partial_reasons"]) == (True, False, [])
    text = Page(tmp_path / "r.html").text
    assert "Passed." in text and "Partial" not in text
    # A gather with no indices passes on any backend.
    gather = report["layers"]["gather"]
    assert gather["passed"] == gather["idle"] > 0
    assert " gather," in text.split("Not supported:")[1].splitlines()[0]


def test_plugin_that_does_not_load_gives_a_partial_report(tmp_path):
    report = conform(FAULTY, "--html", tmp_path / "r.html", env=planted("crash_on_load"), status=1)
    assert (report["plugin"], report["partial"]) == (None, True)
    assert "the plugin did not load" in Page(tmp_path / "r.html").text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_is_reported_as_partial(tmp_path, number):
    files = ["--html", tmp_path / "r.html", "--junit", tmp_path / "r.xml"]
    with subprocess.Popen(
        [TENON, "conform", FAULTY, "--json", *files],
        env=planted("chatter"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        # As Ctrl-C does, this reaches the child too.
        os.killpg(process.pid, number)
        report = json.loads(process.communicate()[0])
    assert process.returncode == -number
    assert (report["failed"], report["conforms"]) == (0, False)
    [reason] = report["partial_reasons"]
    assert "interrupted" in reason and reason in Page(tmp_path / "r.html").text
    assert not (tmp_path / "r.xml").exists()
