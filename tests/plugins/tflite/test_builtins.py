"""Every op that the reader takes agrees with LiteRT's reference kernels.

Where those round differently from TensorFlow 2.19.1's, Tenon gives the latter's recorded result.
"""

import json
import os
import re
import subprocess
import sys

import flatbuffers
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import ROOT, run_model

from .cases import CASES
from .generator import model_bytes
from .oracle import assert_agree, invoke, reference
from .recorded import RECORD, digest, digest_of_case
from .test_random import RANDOM_OPS

BACKEND = os.environ.get("TENON_TEST_BACKEND", "ref")
RECORDED = json.loads(RECORD.read_text())
TABLE = (ROOT / "plugins/tflite/ops/builtins.c").read_text()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_agrees_with_the_reference_kernels(case, saved, tmp_path):
    oracle = reference(model_bytes(*(case.oracle or case.subgraphs)), case.default_kernels)
    path = saved(model_bytes(*case.subgraphs))
    outputs = run_model(path, case.inputs, tmp_path, "--backend", BACKEND)
    if case.name in RECORDED:
        question, answer = RECORDED[case.name].split()
        assert question == digest_of_case(case), "the case has changed: see recorded.py"
        assert answer == digest(outputs)
    assert_agree(outputs, invoke(oracle, case.inputs), case.steps or case.name in RECORDED)


def test_every_op_in_the_table_has_a_case():
    tested = {op.name for case in CASES for subgraph in case.subgraphs for op in subgraph.ops}
    assert set(re.findall(r'^ +\{\w+, "(\w+)"', TABLE, re.MULTILINE)) == tested | {*RANDOM_OPS}


def test_the_table_names_every_builtin_as_the_schema_does():
    ours = {name: int(code) for code, name in re.findall(r'[{[](\d+)(?:,|\] =) "(\w+)"', TABLE)}
    theirs = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    del theirs["CUSTOM"], theirs["PLACEHOLDER_FOR_GREATER_OP_CODES"]
    assert ours == theirs


def test_the_reader_knows_as_many_fields_of_each_ops_options_as_the_schema_has():
    folder = ROOT / "plugins/tflite/format"
    members = re.findall(
        r" (OPTIONS_\w+) = (OPTIONS_2 \+ )?(\d+),", (folder / "schema.h").read_text()
    )
    counts = dict(re.findall(r"\[(OPTIONS_\w+)\] = (\d+)", (folder / "file.c").read_text()))
    assert {name for name, _, _ in members} == {*counts, "OPTIONS_NONE", "OPTIONS_2"}
    for name, second, number in members:
        if name in counts:
            union = schema.BuiltinOptions2 if second else schema.BuiltinOptions
            kind = next(key for key, value in vars(union).items() if value == int(number))
            builder = flatbuffers.Builder()
            getattr(schema, f"{kind}Start")(builder)
            assert len(builder.current_vtable) == int(counts[name]), kind


def test_the_page_of_reader_ops_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "scripts/reader_tables.py"], text=True)
    assert (ROOT / "docs/reader-ops.md").read_text() == page, "run scripts/reader_tables.py"
