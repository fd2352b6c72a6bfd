"""The package's names in release 1.0. Later releases add to them, and remove none."""

import dataclasses
import inspect

import pytest

import tenon

ERRORS = {
    "Error": Exception,
    "CancelledError": Exception,
    "DeviceError": RuntimeError,
    "FileError": OSError,
    "InvalidError": ValueError,
    "NeedsInputError": ValueError,
    "NotFoundError": LookupError,
    "OutOfMemoryError": MemoryError,
    "UnsupportedError": NotImplementedError,
}
MEMBERS = {
    "Context": "run plan reset cancel",
    "Model": "run plan reset context statistics",
    "TensorInfo": "name shape dtype quantization quantize dequantize",
    "Quantization": "scale zero_point axis",
    "Plan": "nodes missing_ops partitions transfer_bytes peak_bytes estimated_us "
    "input_shapes symbols",
    "Statistics": "specialisations plans resizes workloads packs pack_hits packed_bytes",
    "Node": "name occurrence op backend estimated_us partition step workload lowered fallback "
    "pinned absorbed supported declined",
    "MissingOp": "backend op nodes cost_us",
}
KEYWORDS = (
    "strict measure plan device threads fast_math fp16 bf16 options tuning cache isolate "
    "isolate_timeout signature memory_budget max_specialisations"
)


def test_the_public_names_are_those_listed():
    assert {"PREFIX", "__version__", "load", *ERRORS, *MEMBERS} <= set(tenon.__all__)
    assert {name for name in vars(tenon) if name[0] != "_"} == {*tenon.__all__} - {"__version__"}


def test_members(adder):
    for name, members in MEMBERS.items():
        kind = getattr(tenon, name)
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        assert set(members.split()) - {*dir(kind), *(field.name for field in fields)} == set()
    assert {"format", "inputs", "outputs"} <= set(dir(tenon.load(adder)))


def test_the_parameters_of_load():
    parameters = list(inspect.signature(tenon.load).parameters)
    assert parameters[:3] == ["path", "backends", "plugins"]
    assert set(KEYWORDS.split()) - set(parameters) == set()


@pytest.mark.parametrize(("name", "built_in"), ERRORS.items())
def test_errors(name, built_in):
    kind = getattr(tenon, name)
    assert {tenon.Error, built_in} <= set(kind.__mro__)
    assert kind.__module__ == "tenon"
