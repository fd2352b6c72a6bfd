"""Chats with SmolLM2, a line of standard input for each turn. It needs tokenizers 1.0 or later.

The folder has model.onnx and tokenizer.json, as optimum or onnxruntime-genai exports them.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import tenon

SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"


class Chat:
    def __init__(self, folder: Path) -> None:
        self.model = tenon.load(folder / "model.onnx", carry={"present.*": "past_key_values.*"})
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        vocabulary = self.tokenizer.get_vocab()
        self.start, self.end = vocabulary["<|im_start|>"], vocabulary["<|im_end|>"]
        self.caches = {i.name: empty_cache(i, folder) for i in self.model.inputs if i.carried}
        self.length = 0  # Of the caches.
        self.unread = [self.start, *self.encode(f"system\n{SYSTEM}")]

    def encode(self, text: str) -> list[int]:
        """Text that looks like a special token stays text."""
        return self.tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids

    def next_token(self) -> int:
        """The model reads only the new tokens. All the earlier ones are in its caches."""
        total = self.length + len(self.unread)
        inputs = {"input_ids": np.array([self.unread]), "attention_mask": np.ones((1, total), int)}
        if any(info.name == "position_ids" for info in self.model.inputs):
            inputs["position_ids"] = np.arange(self.length, total)[None]
        logits = self.model.run(inputs if self.length else inputs | self.caches)[0]
        self.length, self.unread = total, []
        return int(logits[0, -1].argmax())

    def answer(self, question: str, most_tokens: int) -> Iterator[str]:
        for turn in (f"user\n{question}", "assistant\n"):
            self.unread += [self.end, *self.encode("\n"), self.start, *self.encode(turn)]
        stream = self.tokenizer.decode_stream(skip_special_tokens=True)
        for _ in range(most_tokens):
            if (token := self.next_token()) == self.end:
                break
            self.unread = [token]
            yield stream.step(token) or ""


def empty_cache(info: tenon.TensorInfo, folder: Path) -> np.ndarray:
    _, heads, _, size = info.shape
    if size is None:  # onnxruntime-genai leaves the size of a head open.
        config = json.loads((folder / "genai_config.json").read_bytes())
        size = config["model"]["decoder"]["head_size"]
    return np.zeros((1, heads or 1, 0, size), info.dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", type=int, default=256, help="the most for one answer")
    arguments = parser.parse_args()
    chat = Chat(arguments.folder)
    print("Type a question, or Ctrl-D to end.", file=sys.stderr)
    for line in sys.stdin:
        for text in chat.answer(line.strip(), arguments.tokens):
            print("".join(c for c in text if c.isprintable() or c in "\n\t"), end="", flush=True)
        print(flush=True)


if __name__ == "__main__":
    main()
