"""Plan files, and the table and page that are drawn from them."""

import json
from html.parser import HTMLParser

import pytest
from harness import SHARED, require, tenon

from .support import NPU, failure, plan_of, plugin, sandwich

CORE_ML = {
    "1_ios16.reshape_shape_x": {"dispatch": "ANE", "supported": ["CPU", "ANE"], "cost": 12.5},
    "5_pad_pad_x_constant_val_mode": {"dispatch": "CPU", "supported": ["CPU"], "cost": 87.5},
    "6_const": {"dispatch": "CPU", "supported": [], "cost": None},
}
HOSTILE = [
    '"><script>alert(1)</script>',
    "</title><img src=x onerror='alert(2)'>&amp; %s%n",
    "\x1b[2J\x9b1m\nforged \\ line é名",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)


def write_json(directory, document):
    (directory / "plan.json").write_text(json.dumps(document))
    return directory / "plan.json"


def test_a_core_ml_plan_is_shown(tmp_path):
    path = write_json(tmp_path, CORE_ML)
    lines = tenon("plan", "--from", path).stdout.splitlines()
    assert lines[1].split() == ["0", "12.50%", "ANE", "CPU,", "ANE", "1_ios16.reshape_shape_x"]
    assert lines[3].split() == ["2", "-", "CPU", "6_const"]
    assert "CPU: 2 of 3 nodes, 87.5% of the cost" in lines
    assert json.loads(tenon("plan", "--from", path, "--json").stdout) == CORE_ML


def test_a_real_core_ml_plan_is_shown(tmp_path):
    path = SHARED / "formats" / "mel-compute-plan.json"
    require(path.is_file(), path)
    sample = json.loads(path.read_text())
    rows = tenon("plan", "--from", path).stdout.splitlines()[1 : len(sample) + 1]
    assert [row.split()[-1] for row in rows] == list(sample)
    tenon("plan", "--from", path, "--html", tmp_path / "plan.html")
    assert set(sample) <= set(Page(tmp_path / "plan.html").texts)
    ours, theirs = (next(iter(plan.values())) for plan in (plan_of("demo"), sample))
    assert all(type(ours[member]) is type(value) for member, value in theirs.items())


def test_a_saved_plan_is_shown_as_the_model_was(tmp_path):
    command = [sandwich(tmp_path), *plugin(NPU), "--backend", "npu"]
    table = tenon("plan", *command).stdout
    assert "not on npu: the chip has no unary instruction" in table
    assert "npu would gain most from unary" in table
    assert tenon("plan", "--from", write_json(tmp_path, plan_of(*command))).stdout == table


def test_a_reason_that_holds_for_every_node_is_given_once(tmp_path):
    plan = {
        f"{index}_op": {"dispatch": "cpu", "declined": {"gpu": "it is asleep", "npu": reason}}
        for index, reason in enumerate(["too wide", "too wide", "too deep"])
    }
    lines = tenon("plan", "--from", write_json(tmp_path, plan)).stdout.splitlines()
    assert [line.strip() for line in lines if " on " in line] == [
        "not on npu: too wide",
        "not on npu: too wide",
        "not on npu: too deep",
        "nothing on gpu: it is asleep",
    ]


def test_a_plan_whose_keys_were_sorted_keeps_its_order(tmp_path):
    (tmp_path / "sorted.json").write_text(json.dumps(plan_of("demo"), sort_keys=True))
    assert tenon("plan", "--from", tmp_path / "sorted.json").stdout == tenon("plan", "demo").stdout


def test_a_page_draws_only_the_edges_between_entries_that_are_left(tmp_path):
    plan = plan_of(sandwich(tmp_path))
    del plan["1_unary_x"]
    plan["2_binary_x_y"]["inputs"] = [1, 0]
    tenon("plan", "--from", write_json(tmp_path, plan), "--html", tmp_path / "plan.html")
    assert Page(tmp_path / "plan.html").tags.count("path") == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "line 1"),
        ("[]", "is no compute plan"),
        ('{"a": {"dispatch": "x"},\n"a": {"dispatch": "y"}}', "line 2: duplicate"),
        ('{"a": 3}', 'entry "a" needs a backend\'s id'),
        ('{"a": {"dispatch": "x", "cost": "3%"}}', 'a number or null as "cost"'),
        ('{"a": {"dispatch": "x", "supported": [1]}}', 'a list of ids as "supported"'),
    ],
)
def test_a_bad_plan_file_is_refused_with_its_fault(tmp_path, text, reason):
    (tmp_path / "plan.json").write_text(text)
    assert reason in failure("plan", "--from", tmp_path / "plan.json")


def test_odd_members_of_a_plan_file_are_passed_over(tmp_path):
    sums = {"missing_ops": [1], "inputs": [1, {"shape": ["a", 2], "symbols": ["n", 7, "m"]}]}
    odd = {"inputs": [5, -1, "a"], "declined": {"z": 3}, "totals": sums, "op": 4}
    path = write_json(tmp_path, {"a": {"dispatch": "x", "cost": -1e308, **odd}})
    assert "x: 1 of 1 nodes" in tenon("plan", "--from", path).stdout
    tenon("plan", "--from", path, "--html", tmp_path / "plan.html")
    assert "path" not in Page(tmp_path / "plan.html").tags


def test_names_stay_text_in_json_and_still_pin(tmp_path):
    model = sandwich(tmp_path, HOSTILE)
    plan = plan_of(model, "--backend", "ref")
    assert [entry["source"] for entry in plan.values()] == [[name] for name in HOSTILE]
    pinned = plan_of(model, "--plan", write_json(tmp_path, plan))
    assert {entry["dispatch"] for entry in pinned.values()} == {"ref"}


def test_names_cannot_steer_the_terminal(tmp_path):
    model = sandwich(tmp_path, HOSTILE[::-1][1:] + HOSTILE[2:])
    assert "?[2J?1m?forged \\ line é名" in tenon("plan", model).stdout
    model = sandwich(tmp_path, ["a", HOSTILE[2], "b"])
    notice = tenon("plan", model, *plugin(NPU), "--backend", "npu").stderr
    assert "forged" in notice and not {"\x1b", "\x9b"} & set(notice)


def test_names_stay_text_in_a_self_contained_page(tmp_path):
    model = sandwich(tmp_path, HOSTILE).rename(tmp_path / "<i>.onnx")
    tenon("plan", model, *plugin(NPU), "--backend", "npu", "--html", tmp_path / "plan.html")
    page = Page(tmp_path / "plan.html")
    # HTML cannot hold the escape character.
    assert {name.replace("\x1b", "\ufffd") for name in HOSTILE} <= set(page.texts)
    assert not {"script", "img", "link", "i"} & set(page.tags)
    assert not [name for name, _ in page.attributes if name == "src" or name.startswith("on")]
    assert all(value.startswith("#") for name, value in page.attributes if name == "href")
    assert page.tags.count("circle") == 3
    assert any("the chip has no unary instruction" in text for text in page.texts)
