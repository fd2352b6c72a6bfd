"""Input past a limit gets one message that names the limit, in little time and memory."""

import resource
import struct

import numpy as np
import pytest
from harness import BUILD, HOST_BACKEND, tenon
from onnx import TensorProto, helper, numpy_helper

from ...plugins.onnx.support import model_of, node, save
from ...plugins.tflite.case import const, given, out
from ...plugins.tflite.generator import Op, Subgraph, describe, model_bytes, options, serialise
from ...sdk.cli.support import identity, refusal, save_png

GIB = 2**30
CPU_SECONDS = 3  # The aim is 1; the rest is room for a slow machine.
MAX_NODES = 2**18
X = {"x": np.ones(2, np.float32)}
BENCH = ("--backend", HOST_BACKEND, "--threads", 1, "--runs", 1)
SANITIZED = "TENON_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def confine():
    """A sanitizer reserves terabytes of addresses, and is several times slower."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def refused(model, *arguments, command="bench"):
    settings = BENCH if command == "bench" else ()
    before = cpu_seconds()
    line = refusal(command, model, *arguments, *settings, preexec_fn=confine, timeout=300)
    print(f"{cpu_seconds() - before:.2f} CPU seconds for {line}")  # Shown by pytest -s.
    return line


def sparse(path, size):
    with open(path, "ab") as file:
        file.truncate(size)
    return path


def field(number, payload):
    """A length-delimited field of a protocol buffer."""
    length = [len(payload) >> shift & 0x7F | 0x80 * (shift < 28) for shift in range(0, 35, 7)]
    return bytes([number << 3 | 2, *length]) + payload


def with_repeated_node(count, repeated):
    model = model_of([], X)
    graph = model.graph.SerializeToString() + field(1, repeated) * count
    model.ClearField("graph")
    return model.SerializeToString() + field(7, graph)


def filled(shape, name):
    return [
        node("Constant", "", f"{name}_shape", value=numpy_helper.from_array(np.int64(shape))),
        node("ConstantOfShape", f"{name}_shape", name),
    ]


def too_many_nodes():
    return with_repeated_node(MAX_NODES + 1, node("Neg", "x").SerializeToString())


def too_many_messages():
    return with_repeated_node(2**22, b"")


def nested_calls():
    """Each function calls the one before it twice."""
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    bodies = [[node("Neg", "x")]]
    bodies += [[node(f"local.f{i}", "x", "t"), node(f"local.f{i}", "t")] for i in range(20)]
    functions = [
        helper.make_function("local", f"f{i}", ["x"], ["y"], body, imports)
        for i, body in enumerate(bodies)
    ]
    return model_of([node("local.f20", "x")], X, functions=functions)


def many_wide_splits():
    names = [" ".join(f"p{k}_{i}" for i in range(10000)) for k in range(30)]
    nodes = [node("Split", "w", each, num_outputs=10000) for each in names]
    return model_of([*nodes, node("Neg", "x")], X | {"w": np.ones(10000, np.float32)})


def deep_nesting():
    graph = b""
    for _ in range(200):
        graph = field(1, field(5, field(6, graph)))  # GraphProto.node.attribute.g
    return b"\x08\x08" + field(7, graph)


def high_rank():
    return model_of([node("Unsqueeze", "x axes")], X, {"axes": np.arange(8)})


def huge_tensor():
    return model_of([node("Expand", "x shape")], X, {"shape": [2**17, 2**16 + 1, 2]})


def overflowing_tensor():
    """Its size is a multiple of 2^64."""
    return model_of([node("Expand", "x shape")], X, {"shape": [2**21, 2**21, 2**21, 2]})


def shape_from(*nodes):
    """The sum of "work" is a size, so it has to be computed before the run."""
    ending = [
        node("ReduceSum", "work", "sum", keepdims=0),
        node("Cast", "sum", "size", to=TensorProto.INT64),
        node("Add", "size one", "shape"),
        node("Expand", "x shape"),
    ]
    return model_of([*nodes, *ending], X, {"one": np.int64([1])})


def huge_constant():
    return shape_from(*filled([2**16, 2**16], "work"))


def huge_product():
    return shape_from(*filled([4096, 4096], "a"), node("MatMul", "a a", "work"))


def huge_window():
    pool = node("MaxPool", "a", "work", kernel_shape=[500, 500])
    return shape_from(*filled([1, 1, 1000, 1000], "a"), pool)


def huge_spread():
    """It has few products, but each of 16 million outputs looks at 40,000 taps."""
    spread = node("ConvTranspose", "a w", "work", strides=[4000, 4000])
    return shape_from(*filled([1, 1, 2, 2], "a"), *filled([1, 1, 200, 200], "w"), spread)


def long_chain(op):
    """A thousand nodes of 262,144 elements, each of which is far within the limit."""
    names = [f"a{i}" for i in range(1000)] + ["work"]
    return [*filled([512, 512], "a0"), *map(node, [op] * 1000, names, names[1:])]


def many_functions():
    return shape_from(*long_chain("Erf"))


def many_moves():
    return shape_from(*long_chain("Transpose"))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (too_many_nodes, "more than 262144 nodes"),
        (nested_calls, "262144 nodes"),
        (many_wide_splits, "limit of 262144 nodes"),
        (too_many_messages, "more than 4194304 messages"),
        (deep_nesting, "more than 128 levels"),
        (high_rank, "rank 9; at most 8"),
        (huge_tensor, "limit of 64 GiB"),
        (overflowing_tensor, "limit of 64 GiB"),
        (huge_constant, "operations for folding"),
        (huge_product, "operations for folding"),
        (huge_window, "operations for folding"),
        (huge_spread, "operations for folding"),
        (many_functions, "operations for folding"),
        (many_moves, "operations for folding"),
    ],
)
def test_onnx_model(model, words, tmp_path):
    assert words in refused(save(model(), tmp_path))


def tflite_with_too_many_nodes():
    """Every entry of the list of operators leads to the one table."""
    model = describe(Subgraph([Op("NEG", [given([1], "float32")], [out()])]))
    (operator,) = model.subgraphs[0].operators

    class Shared:
        offset = None

        def Pack(self, builder):
            self.offset = self.offset or operator.Pack(builder)
            return self.offset

    model.subgraphs[0].operators = [Shared()] * (MAX_NODES + 1)
    return serialise(model)


def tflite_that_calls_itself():
    call = options("If", thenSubgraphIndex=0, elseSubgraphIndex=0)
    return model_bytes(Subgraph([Op("IF", [const(True, "bool"), given([1])], [out()], call)]))


def tflite_of_high_rank():
    return model_bytes(Subgraph([Op("NEG", [given(np.ones([1] * 9), "float32")], [out()])]))


def tflite_with_a_huge_tensor():
    operands = [given([1], "float32"), const([2**17, 2**17 + 1])]
    return model_bytes(Subgraph([Op("BROADCAST_TO", operands, [out()])]))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (tflite_with_too_many_nodes, "262145 nodes; the limit is 262144"),
        (tflite_that_calls_itself, "more than 32 deep"),
        (tflite_of_high_rank, "rank 9; the limit is 8"),
        (tflite_with_a_huge_tensor, "limit of 64 GiB"),
    ],
)
def test_tflite_model(model, words, tmp_path):
    (tmp_path / "model.tflite").write_bytes(model())
    assert words in refused(tmp_path / "model.tflite")


def test_serialised_graph(tmp_path):
    path = tmp_path / "model.graph"
    path.write_bytes(b"TNGRAPH\0" + struct.pack("<4I", 1, 0, MAX_NODES + 1, 0))
    assert "limit of 262144 nodes" in refused(sparse(path, 8 * MAX_NODES))


def test_file_sizes(tmp_path):
    model = identity(tmp_path, [2])
    large = sparse(tmp_path / "large", 256 * GIB + 1)
    assert "the limit is 256 GiB" in refused(large)
    assert "limit of 64.0 GiB" in refused(model, "-i", large)
    assert "limit of 256.0 MiB" in refused(model, "--plan", large)
    assert "limit of 256.0 MiB" in refused(model, "--tuning", large)
    assert "limit of 256.0 MiB" in refused(model, "--labels", large, command="run")

    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2])
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=large.name)
    external = model_of([node("Add", "x w")], X)
    external.graph.initializer.append(weights)
    assert "large has 274877906945 bytes" in refused(save(external, tmp_path))
    large.unlink()


def test_endless_text():
    assert "limit of 256.0 MiB" in refused("--from", "/dev/zero", command="plan")


def test_input_shape(tmp_path):
    model = identity(tmp_path, ["a", "b"])
    for shape in ("131072x131073", "4294967296x4294967296"):
        assert "the limit is 64 GiB" in refused(model, "--shape", f"x={shape}")


def test_picture_that_unpacks_to_too_many_pixels(tmp_path):
    path = save_png(tmp_path / "x.png", (12000, 12000), 1, 0, bytes(12000 * 1501))
    assert "12000x12000 pixels" in refused(identity(tmp_path, [8, 8, 3]), "-i", path)


def test_memory_budget(tmp_path):
    """The output takes 8 MiB."""
    model = save(model_of([node("Expand", "x shape")], X, {"shape": [2**20, 2]}), tmp_path)
    tenon("bench", model, *BENCH, "--memory-budget", "9M")
    assert "the memory budget is 8388608 bytes" in refused(model, "--memory-budget", "8M")
    wide = identity(tmp_path, [2**33])
    assert "the memory budget is 1073741824 bytes" in refused(wide, "--memory-budget", "1g")


@pytest.mark.parametrize("size", ["0", "-1", "1.5G", "1T", "M", "1MM", f"{2**40}G"])
def test_a_memory_budget_is_a_whole_size(size):
    assert "such as 800K" in refusal("info", "demo", "--memory-budget", size, status=2)


def test_a_constant_too_large_to_fold_is_left_to_the_run(tmp_path):
    nodes = [*filled([4096, 4096], "a"), node("MatMul", "a a", "b"), node("Sum", "b x")]
    model = save(model_of(nodes, {"x": np.ones(1, np.float32)}), tmp_path)
    assert "matmul" in tenon("plan", model, "--backend", "ref", preexec_fn=confine).stdout


@pytest.mark.parametrize("backend", ["ref", HOST_BACKEND])
def test_constants_that_would_fill_the_memory_are_left_to_the_run(backend, tmp_path):
    """Folded, they would take 4 GiB."""
    nodes = []
    for i in range(1000):
        nodes += [*filled([2**20 + i], f"a{i}"), node("Add", f"a{i} x", f"b{i}")]
        nodes += [node("ReduceMax", f"b{i}", f"c{i}")]
    nodes += [node("Concat", " ".join(f"c{i}" for i in range(1000)), axis=0)]
    model = save(model_of(nodes, {"x": np.ones(1, np.float32)}), tmp_path)
    tenon("plan", model, "--backend", backend, "--threads", 1, preexec_fn=confine)
