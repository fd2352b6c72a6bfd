"""The series hold the pairs that they promise, and no case depends on the compiler."""

import functools
import itertools
import re
import shutil
import subprocess
from collections import defaultdict

import pytest
from harness import BUILD, ROOT, require

SEED = "5"
SUITE = ROOT / "sdk" / "conformance"
DRAWING = (
    "case choices copies covering draft families operands patterns products result shapes values"
)


@functools.cache
def listing(program=BUILD / "tests" / "bin" / "list-cases", stride=1):
    text = subprocess.check_output([program, SEED, str(stride)], text=True)
    return [line.split("\t") for line in text.splitlines()]


@functools.cache
def series(word):
    """For each family in each type, its cases' choices as sets of (name, value, count)."""
    found = defaultdict(list)
    for name, _, _, *choices in listing():
        if match := re.fullmatch(rf"(.*)_{word}\d+", name):
            found[match[1]].append({tuple(re.split("[=/]", choice)) for choice in choices})
    return found


def every_value(rows):
    counts = {name: count for row in rows for name, _, count in row}
    return {(name, str(i), count) for name, count in counts.items() for i in range(int(count))}


def missing_pairs(rows):
    wanted = itertools.combinations(sorted(every_value(rows)), 2)
    seen = {pair for row in rows for pair in itertools.combinations(sorted(row), 2)}
    return [(a, b) for a, b in wanted if a[0] != b[0] and (a, b) not in seen]


def test_no_case_makes_a_choice_that_its_family_does_not_declare():
    in_series = [row for row in listing() if re.search(r"_(pairs|sizes|values)\d+$", row[0])]
    assert len(in_series) > 20000
    assert [name for name, _, strays, *_ in in_series if strays != "0"][:9] == []


def test_common_types_have_every_pair_of_choices():
    common = {
        name: rows for name, rows in series("pairs").items() if re.search("/(f32|q[ui]8c?)_", name)
    }
    assert len(common) > 700
    assert {name: gaps[0] for name, rows in common.items() if (gaps := missing_pairs(rows))} == {}
    chosen = {name for name, _, _ in every_value(common["convolution2d/qi8c_any"])}
    assert {"groups", "stride0", "dilation1", "before0", "no bias", "clamp", "rounding"} <= chosen


def test_every_type_has_every_value_of_each_choice():
    families = series("pairs").items()
    assert [name for name, rows in families if every_value(rows) != set().union(*rows)] == []


@pytest.mark.parametrize("word", ["sizes", "values"])
def test_each_subject_occurs_and_meets_every_choice_in_the_main_families(word):
    for name, rows in series(word).items():
        subjects = {value for value in every_value(rows) if value[0] == "subject"}
        assert subjects and subjects <= set().union(*rows), name
    for name in ["convolution2d/qu8_any", "softmax/f32_any_axis", "elementwise_binary/qi8_add"]:
        gaps = missing_pairs(series(word)[name])
        assert [pair for pair in gaps if "subject" in (pair[0][0], pair[1][0])] == [], name


def test_another_compiler_draws_the_same_cases(tmp_path):
    """gcc evaluates arguments from the right on x86-64, and clang from the left."""
    identity = next(BUILD.glob("CMakeFiles/*/CMakeCCompiler.cmake")).read_text()
    other = "clang" if 'CMAKE_C_COMPILER_ID "GNU"' in identity else "gcc"
    require(shutil.which(other), other)
    sources = [*(SUITE / f"{name}.c" for name in DRAWING.split()), *SUITE.glob("cases/*.c")]
    sources += [ROOT / "sdk/kit/text.c"]
    folders = [SUITE, ROOT / "sdk", *ROOT.glob("sdk/*/include"), ROOT / "core/include"]
    program = tmp_path / "list-cases"
    command = [other, "-std=c11", "-D_GNU_SOURCE", "-ffp-contract=off", "-w", "-o", program]
    command += [f"-I{folder}" for folder in folders]
    command += [ROOT / "tests/sdk/conformance/list_cases.c", *sources]
    subprocess.run([*command, "-ffunction-sections", "-Wl,--gc-sections", "-lm"], check=True)

    # Only these functions are exact, and so the same in every library.
    imported = subprocess.check_output(["nm", "-Du", program], text=True)
    assert not re.search(r" (exp|log|pow|sin|cos|tan|erf|cbrt|hypot)\w*\b", imported)
    ours = {name: digest for name, digest, *_ in listing()}
    theirs = listing(program, stride=7)
    assert len(theirs) > 12000
    assert [name for name, digest, *_ in theirs if ours[name] != digest][:9] == []
