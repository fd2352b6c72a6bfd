"""`tenon tuning`: both formats, as users save them."""

import json
import os
import subprocess

import pytest
from harness import SHARED, TENON, require, tenon

from ...sdk.cli.support import refusal
from .support import entries, write

OWN = """\
tenon-tuning 1
# Measured on the bench.
cl "Mali-G57 MC2" gemm/64x32 measured lws=4,2,1 tile=4x8 future="a b"
acme chip conv unmeasured burst=3
@cltuner "" add_valhall_MP2 measured lws=0,0,0 wbsm=-2
# The end.
"""
CLTUNER = "gemm_f16_valhall_MP2;8;4;1\npool_midgard_MP2;0;0;0\n"


def sizes(path):
    return [(entry["key"], entry["lws"]) for entry in entries(path)]


def merged(directory, *texts, options=()):
    inputs = [write(directory / f"in{index}", text) for index, text in enumerate(texts)]
    tenon("tuning", "merge", *inputs, "-o", directory / "out", *options)
    return (directory / "out").read_bytes().decode()


def test_show_gives_every_field(tmp_path):
    first, second, third = entries(write(tmp_path / "résumé 1.tuning", OWN))
    assert first == {
        "key": "gemm/64x32",
        "lws": [4, 2, 1],
        "plugin": "cl",
        "device": "Mali-G57 MC2",
        "measured": True,
        "parameters": {"lws": "4,2,1", "tile": "4x8", "future": "a b"},
    }
    assert (second["lws"], second["measured"]) == ([0, 0, 0], False)
    assert third["parameters"]["wbsm"] == "-2"
    listing = tenon("tuning", "show", tmp_path / "résumé 1.tuning").stdout
    assert "acme on chip:\n  conv  burst=3  (not measured)\n" in listing
    assert listing.endswith("3 entries\n")


def test_a_rewrite_keeps_unknown_rows_parameters_and_comments(tmp_path):
    assert merged(tmp_path, OWN) == OWN
    assert merged(tmp_path, OWN, OWN) == OWN


def test_the_first_of_two_rows_wins(tmp_path):
    assert sizes(write(tmp_path / "a", "k;1;2;3\nk;4;5;6\n")) == [("k", [1, 2, 3])]
    head = "tenon-tuning 1\n"
    first, other = "cl d k measured tile=1\n", "cl e k measured tile=3\n"
    result = merged(tmp_path, head + first, head + "cl d k measured tile=2\n" + other)
    assert result == head + first + other


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CLTUNER, CLTUNER),
        ("lws\n" + CLTUNER, CLTUNER),
        ("lws wbsm\na;1;2;3;-4\nb;0;0;0;0\n", "lws wbsm\na;1;2;3;-4\nb;0;0;0;0\n"),
        ("a;1;2;3\nlws wbsm\nb;4;5;6;7\n", "lws wbsm\na;1;2;3;0\nb;4;5;6;7\n"),
    ],
)
def test_cltuner_rows_come_back_from_our_format(text, expected, tmp_path):
    assert merged(tmp_path, merged(tmp_path, text), options=["--format", "cltuner"]) == expected


def test_what_cltuner_cannot_hold_is_left_out_with_a_notice(tmp_path):
    more = 'cl other gemm/64x32 measured lws=1,1,1\ncl d "a;b" measured lws=1,1,1\n'
    source, target = write(tmp_path / "in", OWN + more), tmp_path / "out"
    result = tenon("tuning", "merge", source, "-o", target, "--format", "cltuner", "--json")
    assert target.read_text() == "lws wbsm\ngemm/64x32;4;2;1;0\nadd_valhall_MP2;0;0;0;-2\n"
    assert "left out 3 rows" in result.stderr
    assert json.loads(result.stdout) == {"file": str(target), "written": 2, "left_out": 3}


@pytest.mark.parametrize("text", [OWN, CLTUNER, "lws wbsm\na;1;2;3;-4\n"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n  "),
        lambda text: text.rstrip("\n"),
        lambda text: "vendor/etc/armnn_app.config\n\n" + text,
        lambda text: "\ufeffTuned on 3 May; Mali G57;;\r\n;;;\r\n" + text,
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(text, change, tmp_path):
    assert merged(tmp_path, change(text)) == merged(tmp_path, text)


def test_any_name_stays_text(tmp_path):
    quoted = r'"a \"b\" \\ ; # = * é\x0Acl d k measured\x1B[2J"'
    text = f"tenon-tuning 1\ncl {quoted} {quoted} measured note={quoted}\n"
    assert merged(tmp_path, text) == text
    (entry,) = entries(tmp_path / "out")
    name = 'a "b" \\ ; # = * é\ncl d k measured\x1b[2J'
    assert entry["device"] == entry["key"] == entry["parameters"]["note"] == name
    listing = tenon("tuning", "show", tmp_path / "out").stdout
    assert "\x1b" not in listing and len(listing.splitlines()) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("title\n\na;1;2;3\r\nb;1;2\r\n", "line 4: the row has 3 fields"),
        ("a;1\nb;1;2;3\n", "line 1: the row has 2 fields"),
        ("a,1,2,3\nb;1;2;3\n", "line 1: the row has 1 field"),
        ("a;1;2;3\nstray words\n", "line 2: the row has 1 field"),
        ("a;x;y;z\n", 'line 1: "x" is no whole number'),
        ("a;1;2;-3\n", 'line 1: "-3" is no whole number from 0'),
        ("a;1;2;4294967297\n", 'line 1: "4294967297" is no whole number'),
        ("a;1;2;3;4\n", "line 1: the row has 5 fields; CLTuner's are KEY;X;Y;Z. A fifth needs"),
        ("lws wbsm\na;1;2;3\n", "line 2: the row has 4 fields"),
        (";1;2;3\n", "line 1: the row's key is empty"),
        ("cl d k measured tile=1\n", 'rows need "tenon-tuning 1" above'),
        ("tenon-tuning 2\nanything", "line 1: the format has version 2"),
        ("tenon-tuning\n", 'line 1: the header should be "tenon-tuning 1"'),
        ("tenon-tuning 1\ncl d k\n", "line 2: the row is cut short"),
        ("tenon-tuning 1\ncl Mali G57 k measured\n", 'line 2: the fourth word is "k"'),
        ('tenon-tuning 1\ncl "d k measured\n', "line 2: a quote is not closed"),
        ('tenon-tuning 1\ncl d"e" k measured\n', "line 2: quotes go around a whole word"),
        ('tenon-tuning 1\ncl "\\x00" k measured\n', "line 2: a backslash starts"),
        ("tenon-tuning 1\ncl d k measured lws=1, 2\n", 'line 2: "2" is not of the form'),
        ("tenon-tuning 1\ncl d k measured a=1 a=2\n", "line 2: the parameter a is given twice"),
        ("tenon-tuning 1\ncl d k measured" + " a=1" * 65, "line 2: a row has 64 parameters"),
        ("Some notes\nof mine\n", "is no tuning file"),
        ("a\0;\0", "is UTF-16, or is not text"),
    ],
)
def test_a_broken_file_is_named_with_the_line(text, words, tmp_path):
    path = write(tmp_path / "broken", text)
    line = refusal("tuning", "show", path)
    assert str(path) in line and words in line


def test_a_run_reports_a_broken_row_whatever_its_backend(tmp_path):
    path = write(tmp_path / "broken", CLTUNER + "a;1\n")
    assert f"{path}, line 3" in refusal("plan", "demo", "--backend", "ref", "--tuning", path)


def test_an_endless_file_is_refused():
    assert "larger than 16 MiB" in refusal("tuning", "show", "/dev/zero")


def test_a_failed_merge_leaves_the_output(tmp_path):
    target = write(tmp_path / "out", OWN)
    assert "line 1" in refusal("tuning", "merge", write(tmp_path / "in", "a;1"), "-o", target)
    assert target.read_text() == OWN
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]
    os.mkfifo(tmp_path / "pipe")
    assert "no regular file" in refusal("tuning", "merge", target, "-o", tmp_path / "pipe")


def test_a_merge_goes_to_the_file_behind_standard_output(tmp_path):
    target = write(tmp_path / "all", "kept;1;2;3\n")
    source = write(tmp_path / "in", "added;2;2;2\n")
    with target.open("a") as stream:
        command = [TENON, "tuning", "merge", source, "-o", "/dev/stdout"]
        subprocess.run(command, stdout=stream, check=True)
    assert sizes(target) == [("added", [2, 2, 2]), ("kept", [1, 2, 3])]


def test_a_merge_keeps_the_rows_of_its_output(tmp_path):
    target = write(tmp_path / "all", "kept;1;2;3\nboth;1;1;1\n")
    source = write(tmp_path / "in", "both;2;2;2\n")
    for options in (["--format", "cltuner"], []):
        tenon("tuning", "merge", source, "-o", target, *options)
        assert sizes(target) == [("both", [2, 2, 2]), ("kept", [1, 2, 3])]
    write(target, OWN)
    assert "cannot keep" in refusal("tuning", "merge", source, "-o", target, "--format", "cltuner")
    assert target.read_text() == OWN


def test_merges_into_one_file_at_once_keep_its_rows_link_and_mode(tmp_path):
    target, link = write(tmp_path / "all", CLTUNER), tmp_path / "link"
    target.chmod(0o640)
    link.symlink_to("all")
    inputs = [write(tmp_path / f"in{index}", f"k{index};1;1;1\n") for index in range(6)]
    commands = [[TENON, "tuning", "merge", path, "-o", link] for path in inputs]
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [writer.wait() for writer in writers] == [0] * 6
    assert len(entries(target)) == 8
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640


def test_a_phones_file_is_read_whole_and_survives_a_merge(tmp_path):
    source = SHARED / "formats" / "mali-tuning.config"
    require(source.is_file(), f"the real tuning file {source}")
    rows = source.read_text().splitlines()[2:]
    expected = [(key, list(map(int, lws))) for key, *lws in (row.split(";") for row in rows)]
    assert len(expected) == 1275 and sizes(source) == expected
    tenon("tuning", "merge", source, source, "-o", tmp_path / "own")
    assert entries(tmp_path / "own") == entries(source)
    tenon("tuning", "merge", tmp_path / "own", "-o", tmp_path / "back", "--format", "cltuner")
    assert (tmp_path / "back").read_text().splitlines() == rows


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("tuning show", "needs show|merge FILE"),
        ("tuning list a", 'show or merge, not "list"'),
        ("tuning show a b", "show takes one file"),
        ("tuning show a -o b", "belong to merge"),
        ("tuning merge a", "merge needs -o FILE"),
        ("tuning merge a -o b --format csv", "--format is tenon or cltuner"),
        ("tune demo --tuning a", "needs --backend"),
        ("tune demo --backend ref", "needs --tuning"),
        ("tune demo --backend ref --tuning a --level 3", "--level is rapid, normal or"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, words, tmp_path):
    assert words in refusal(*arguments.split(), status=2, cwd=tmp_path)
