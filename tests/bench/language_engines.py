"""One runtime of the language benchmark, as a process of its own.

Its argument is a `Setup` in JSON. It answers each line of its input, a method of `Trials` and that
method's number, with a number. It needs only NumPy and the runtime, so any Python can run it.
"""

import importlib
import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SHORT_PROMPT = 8
LONGEST_PIECE = 256
MODULES = {
    "Tenon": ["tenon"],
    "llama.cpp": ["llama_cpp", "gguf"],
    "GenAI": ["onnxruntime_genai"],
    "Tenon's loop": ["tenon"],
    "ORT's loop": ["onnxruntime"],
}


@dataclass(frozen=True)
class Setup:
    engine: str
    model: str
    geometry: dict[str, int]
    threads: int
    capacity: int


class Engine(Protocol):
    def reset(self) -> None: ...

    def read(self, tokens: Array) -> object:
        """Takes a prompt, or a piece of one."""

    def step(self) -> object:
        """Picks the likeliest token, and takes it."""


class OnnxLoop:
    """Feeds the caches back, unless the runtime keeps them and so does not return them."""

    def __init__(self, setup: Setup, run: Callable[[Any], Any], inputs: Any, outputs: Any) -> None:
        self.run = run
        self.has_positions = any(entry.name == "position_ids" for entry in inputs)
        shape = (1, setup.geometry["cache_heads"], 0, setup.geometry["head_size"])
        self.empty = {e.name: np.zeros(shape, np.float32) for e in inputs if "past" in e.name}
        self.fed_back = [entry.name.replace("present", "past_key_values") for entry in outputs[1:]]
        self.reset()

    def reset(self) -> None:
        self.caches = self.empty
        self.length = 0

    def read(self, tokens: Array) -> Array:
        start, self.length = self.length, self.length + len(tokens)
        feeds = {"input_ids": tokens[None], "attention_mask": np.ones((1, self.length), np.int64)}
        if self.has_positions:
            feeds["position_ids"] = np.arange(start, self.length)[None]
        logits, *caches = self.run(feeds | self.caches)
        self.caches = dict(zip(self.fed_back, caches, strict=True))
        self.next = logits[0, -1:].argmax(-1)
        return np.asarray(logits[0])

    def step(self) -> Array:
        return self.read(self.next)


def load_tenon(setup: Setup, carries: bool) -> OnnxLoop:
    import tenon

    carry = {"present.*": "past_key_values.*"} if carries else None
    model = tenon.load(setup.model, threads=setup.threads, carry=carry)
    return OnnxLoop(setup, model.run, model.inputs, model.outputs)


def load_onnxruntime(setup: Setup, contents: bytes | None = None) -> OnnxLoop:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = setup.threads
    options.log_severity_level = 3
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(Path(setup.model).resolve().parent))
    session = onnxruntime.InferenceSession(
        contents or setup.model, options, ["CPUExecutionProvider"]
    )
    return OnnxLoop(
        setup, lambda x: session.run(None, x), session.get_inputs(), session.get_outputs()
    )


class GenAI:
    def __init__(self, setup: Setup) -> None:
        self.api = importlib.import_module("onnxruntime_genai")
        config = self.api.Config(str(Path(setup.model).parent))
        options = {"session_options": {"intra_op_num_threads": setup.threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self.model = self.api.Model(config)
        self.parameters = self.api.GeneratorParams(self.model)
        self.parameters.set_search_options(max_length=setup.capacity, min_length=setup.capacity)

    def reset(self) -> None:
        self.generator: Any = None
        self.generator = self.api.Generator(self.model, self.parameters)

    def read(self, tokens: Array) -> None:
        self.generator.append_tokens(tokens.astype(np.int32))

    def step(self) -> None:
        self.generator.generate_next_token()


def save_gguf(g: dict[str, int], path: str) -> None:
    """Random weights, all Q4_0: 32 codes and a scale of 16 bits in each 18 bytes."""
    gguf = importlib.import_module("gguf")
    writer = gguf.GGUFWriter(path, "llama")
    width, inner, head = g["width"], g["inner_width"], g["head_size"]
    writer.add_block_count(g["layers"])
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(g["heads"])
    writer.add_head_count_kv(g["cache_heads"])
    writer.add_key_length(head)
    writer.add_value_length(head)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(g["vocabulary"])
    writer.add_tokenizer_model("none")
    random = np.random.default_rng(0)

    def add_matrix(name: str, rows: int, depth: int) -> None:
        blocks = np.frombuffer(random.bytes(rows * depth // 32 * 18), np.float16).copy()
        blocks[::9] = (random.random(blocks.size // 9, np.float32) - 0.5) * 0.5 / np.sqrt(depth)
        codes = blocks.view(np.uint8).reshape(rows, -1)
        writer.add_tensor(f"{name}.weight", codes, raw_dtype=gguf.GGMLQuantizationType.Q4_0)

    queries, keys = g["heads"] * head, g["cache_heads"] * head
    shapes = {"attn_q": (queries, width), "attn_k": (keys, width), "attn_v": (keys, width)}
    shapes |= {"attn_output": (width, queries), "ffn_down": (width, inner)}
    shapes |= {"ffn_gate": (inner, width), "ffn_up": (inner, width)}
    add_matrix("token_embd", g["vocabulary"], width)
    writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
    for layer in range(g["layers"]):
        for name, shape in shapes.items():
            add_matrix(f"blk.{layer}.{name}", *shape)
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Llama:
    """Through the C functions, with their defaults."""

    def __init__(self, setup: Setup, path: str) -> None:
        self.api = api = importlib.import_module("llama_cpp")
        api._logger.set_verbose(False)
        api.llama_backend_init()
        self.model = api.llama_model_load_from_file(path.encode(), api.llama_model_default_params())
        self.options = api.llama_context_default_params()
        self.options.n_ctx = setup.capacity
        self.options.n_threads = self.options.n_threads_batch = setup.threads
        self.vocabulary = setup.geometry["vocabulary"]
        self.open_context()

    def open_context(self) -> None:
        self.context = self.model and self.api.llama_init_from_model(self.model, self.options)
        if not self.context:
            sys.exit("llama.cpp cannot load the model")

    def drop_flash_attention(self) -> None:
        self.api.llama_free(self.context)
        self.options.flash_attn_type = self.api.LLAMA_FLASH_ATTN_TYPE_DISABLED
        self.open_context()

    def reset(self) -> None:
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)

    def read(self, tokens: Array) -> None:
        ids = np.ctypeslib.as_ctypes(tokens.astype(np.int32))
        if self.api.llama_decode(self.context, self.api.llama_batch_get_one(ids, len(ids))):
            sys.exit("llama.cpp cannot decode")
        logits = self.api.llama_get_logits_ith(self.context, -1)
        self.next = np.ctypeslib.as_array(logits, (1, self.vocabulary)).argmax(-1)

    def step(self) -> None:
        self.read(self.next)


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def prompt_of(length: int, vocabulary: int) -> Array:
    return np.random.default_rng(length).integers(3, vocabulary, length)


class Trials:
    def __init__(self, setup: Setup, gguf_path: str) -> None:
        if setup.engine == "llama.cpp":
            save_gguf(setup.geometry, gguf_path)
        # This makes the peak start again from here.
        Path("/proc/self/clear_refs").write_text("5")
        self.start_mb = memory_mb("VmRSS")
        loaders: dict[str, Callable[[], Engine]] = {
            "Tenon": lambda: load_tenon(setup, carries=True),
            "llama.cpp": lambda: Llama(setup, gguf_path),
            "GenAI": lambda: GenAI(setup),
            "Tenon's loop": lambda: load_tenon(setup, carries=False),
            "ORT's loop": lambda: load_onnxruntime(setup),
        }
        self.engine = loaders[setup.engine]()
        self.vocabulary = setup.geometry["vocabulary"]

    def prompt(self, length: int) -> float:
        """Tokens a second, as the next three give too."""
        tokens = prompt_of(length, self.vocabulary)
        self.engine.reset()
        start = time.perf_counter()
        for first in range(0, length, LONGEST_PIECE):
            self.engine.read(tokens[first : first + LONGEST_PIECE])
        return length / (time.perf_counter() - start)

    def long_prompt(self, length: int) -> float:
        # Its flash attention is the faster for the other trials, but halves its speed here.
        if isinstance(self.engine, Llama):
            self.engine.drop_flash_attention()
        return self.prompt(length)

    def go_on(self, count: int) -> float:
        # GenAI's first step after a prompt only picks a token.
        self.engine.step()
        times = []
        for _ in range(count):
            start = time.perf_counter()
            self.engine.step()
            times.append(time.perf_counter() - start)
        return 1 / median(times)

    def decode(self, count: int) -> float:
        self.prompt(SHORT_PROMPT)
        return self.go_on(count)

    def peak_mb(self, _: int) -> float:
        return memory_mb("VmHWM") - self.start_mb


def main() -> None:
    setup = Setup(**json.loads(sys.argv[1]))
    try:
        for module in MODULES[setup.engine]:
            importlib.import_module(module)
    except ImportError as error:
        print(error)
        return
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(setup, f"{folder}/model.gguf")
        print("ready", flush=True)
        for line in sys.stdin:
            method, number = line.split()
            print(getattr(trials, method)(int(number)), flush=True)


if __name__ == "__main__":
    main()
