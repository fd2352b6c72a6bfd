"""Label files in the forms that models come with."""

import json

import numpy as np
import pytest
from harness import tenon

from .support import identity, refusal, save_array

NAMES = ["ant", "honey bee", "cat, tabby", "dog"]
ORDER = [2, 0, 3, 1]
IMAGENET = [f"kind {chr(0x100 + i)}" for i in range(1000)]


def arguments(directory, labels, count, best=0):
    """The scores fall from class `best` on."""
    path = directory / "labels"
    path.write_text(labels if isinstance(labels, str) else json.dumps(labels))
    x = save_array(directory / "x.npy", np.roll(-np.arange(count, dtype=np.float32), best))
    return "run", identity(directory, [count]), "-i", x, "--labels", path, "--json"


def names(*given):
    return [entry["label"] for entry in json.loads(tenon(*arguments(*given)).stdout)["classes"]]


def lines(form, first=0):
    return "".join(form.format(i + first, NAMES[i]) + "\n" for i in ORDER)


@pytest.mark.parametrize(
    "labels",
    [
        *map(lines, ["{} {}", "{:03}  {}", "{}: {}", "{}\t{}", '{},"{}"', "{};{}", "{}. {}"]),
        *map(lines, ["{} - {}", "{}.0;{};", '"{}","{}"', "{1}\t{0}", '"{1}",{0}']),
        lines("{} {}", first=1),
        "index,name\n" + lines("{},{}") + ",\n",
        "# Animals\n\n" + lines("{} {}\r"),
        "path: ../data\nnames:\n" + lines("  {}: {}"),
        "{" + lines(" {}: {!r},").strip(" ,\n") + "}",
        NAMES,
        {i: NAMES[i] for i in ORDER},
        {i + 1: NAMES[i] for i in ORDER},
        {NAMES[i]: i for i in ORDER},
        {i: [f"n0{i}", NAMES[i]] for i in ORDER},
        {"hidden_size": 8, "id2label": {i: NAMES[i] for i in ORDER}, "label2id": {"LABEL_0": 0}},
        {"categories": [{"id": i + 1, "name": NAMES[i]} for i in ORDER]},
        "\n".join(["background", *NAMES]),
        "\n".join([*NAMES, "_background_"]),
        "0 __background__\n" + lines("{} {}", first=1),
    ],
)
def test_each_class_gets_its_name(labels, tmp_path):
    assert names(tmp_path, labels, 4) == NAMES


@pytest.mark.parametrize(
    "labels",
    [
        ["n01443537 goldfish", "n01440764 tench"],
        ["50 km/h", "30 km/h", "stop"],
        ["5 euro", "1 cent", "2 pounds"],
        ["1 star", "2 stars", "3 stars"],
        ["0 to 9", "10 to 19", "20 and over"],
        ["2", "0", "1"],
        ["1-2", "0-1"],
        ["none", "2 wheels", "1 leg"],
        ["Boeing 747", "Airbus 320"],
        ["class 0", "class 1"],
        ["[PAD]", "[UNK]"],
    ],
)
def test_numbers_within_names_number_nothing(labels, tmp_path):
    assert names(tmp_path, "\n".join(labels), len(labels)) == labels


def test_names_that_are_numbers_in_json(tmp_path):
    assert names(tmp_path, {"0": 0, "1": 1, "10": 2, "2": 3}, 4) == ["0", "1", "10", "2"]
    assert names(tmp_path, [7, 5], 2) == ["7", "5"]


def test_numbers_may_leave_classes_out(tmp_path):
    sparse = "1 person\n2 bicycle\n4 car\n"
    assert names(tmp_path, sparse, 5) == ["background", "person", "bicycle", "", "car"]
    assert names(tmp_path, sparse, 4) == ["person", "bicycle", "", "car"]
    assert names(tmp_path, "0 a\n3 b\n", 5) == ["a", "", "", "b", ""]


@pytest.mark.parametrize("form", ["\n".join, list, lambda names: dict(enumerate(names))])
def test_imagenet_labels_fit_with_and_without_a_background(form, tmp_path):
    without, with_it = form(IMAGENET), form(["background", *IMAGENET])
    assert names(tmp_path, without, 1001, 1000) == [IMAGENET[-1], "background", *IMAGENET[:3]]
    assert names(tmp_path, with_it, 1000, 999) == [IMAGENET[-1], *IMAGENET[:4]]
    assert "background" in tenon(*arguments(tmp_path, without, 1001)).stderr


@pytest.mark.parametrize(
    ("labels", "count", "words"),
    [
        ("a\nb\nc\n", 4, "holds 3 labels"),
        ("0 a\n1 b\n7 c\n", 3, "numbered up to 7"),
        ("0 a\n2 b\n", 1000, "holds 2 labels"),
        ("0 a\n1 b\n1 c\n", 3, "the number 1 to both"),
        ('["a",\n"b"', 2, "line 2"),
        ('{"0": "a", "0": "b"}', 2, "duplicate"),
        ({"model_type": "vit", "layers": 1}, 2, "id2label"),
        (["a", None], 2, "entry 2"),
        ([], 2, "no labels"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(labels, count, words, tmp_path):
    assert words in refusal(*arguments(tmp_path, labels, count))
