"""Speaks a text with Piper. It needs huggingface_hub, soundfile and the program espeak-ng."""

import argparse
import json
import re
import subprocess
import unicodedata
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from numpy.typing import ArrayLike

import tenon

VOICES = "rhasspy/piper-voices"
PAUSE_SECONDS = 0.3


def phonemes(sentence: str, language: str) -> str:
    """espeak-ng drops punctuation, which the voice needs for its pauses."""
    command = ["espeak-ng", "-q", "--ipa", "--stdin", "-v", language]
    clauses = []
    for words, mark in re.findall(r"(.+?)([,;:.!?](?=\s|$)|$)", sentence):
        spelt = subprocess.check_output(command, input=words, encoding="utf-8")
        clauses.append(" ".join(spelt.split()) + mark)
    return unicodedata.normalize("NFD", " ".join(clauses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("recording", type=Path, help="the sound file to write")
    default = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    parser.add_argument("--voice", default=default, help=f"a file, or a name in {VOICES}")
    arguments = parser.parse_args()

    def find(name: str) -> Path:
        return Path(name if Path(arguments.voice).is_file() else hf_hub_download(VOICES, name))

    config = json.loads(find(f"{arguments.voice}.json").read_bytes())
    table, settings = config["phoneme_id_map"], config["inference"]
    scales = [settings[name] for name in ("noise_scale", "length_scale", "noise_w")]
    voice = tenon.load(find(arguments.voice))
    fixed = {"scales": scales} | ({"sid": [0]} if config["num_speakers"] > 1 else {})
    with soundfile.SoundFile(arguments.recording, "w", config["audio"]["sample_rate"], 1) as file:
        for sentence in re.split(r"(?<=[.!?]) ", " ".join(arguments.text.split())):
            known = [
                each for each in phonemes(sentence, config["espeak"]["voice"]) if each in table
            ]
            # "^" and "$" mark the ends, and "_" stands between any two symbols.
            ids = [number for symbol in "_".join(["^", *known, "$"]) for number in table[symbol]]
            inputs: dict[str, ArrayLike] = {"input": [ids], "input_lengths": [len(ids)], **fixed}
            file.write(np.zeros(int(PAUSE_SECONDS * file.samplerate)))
            file.write(np.clip(voice.run(inputs)[0].ravel(), -1, 1))


if __name__ == "__main__":
    main()
