"""The examples that chat, speak and transcribe, against the same loops on ONNX Runtime."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conformance_runs import is_sanitized
from harness import ROOT, corpus, require, tenon
from huggingface_hub import hf_hub_download
from language_models import (
    FORMS,
    HEAD,
    HEADS,
    WIDTH,
    Graph,
    Peer,
    peer_session,
    save_merged_decoder,
)
from tokenizers import Tokenizer

EXAMPLES = ROOT / "sdk/python/examples"
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
LETTERS = "\n abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ<|>_"


def run_example(name, *arguments, typed=""):
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    result = subprocess.run(command, input=typed, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def save_tokenizer(folder, marks):
    """A token for each letter, and then the special `marks`; 64 in all."""
    vocabulary = {token: index for index, token in enumerate([*LETTERS, *marks])}
    assert len(vocabulary) == 64
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    added = [{"id": vocabulary[m], "content": m, "special": True, **flags} for m in marks]
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "unk_token": "_"}
    spec = {"version": "1.0", "added_tokens": added, "model": model, "decoder": {"type": "Fuse"}}
    (folder / "tokenizer.json").write_text(json.dumps(spec))


def load_tokenizer(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json")).compile()


@pytest.mark.parametrize("name", ["chat.py", "speak.py", "transcribe.py"])
def test_an_example_is_short(name):
    assert len((EXAMPLES / name).read_text().splitlines()) < 80


def peer_answers(folder, questions, most_tokens):
    """SmolLM2's chat template, with the whole conversation read afresh for each answer."""
    tokenizer = load_tokenizer(folder)
    ids, answers = tokenizer.encode(f"<|im_start|>system\n{SYSTEM}").ids, ""
    for question in questions:
        turn = f"<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        ids += tokenizer.encode(turn).ids
        peer, start = Peer(folder / "model.onnx"), len(ids)
        while len(ids) < start + most_tokens:
            token = int(peer.step([ids[peer.length :]])[0, -1].argmax())
            if token == tokenizer.token_to_id("<|im_end|>"):
                break
            ids.append(token)
        answers += tokenizer.decode(ids[start:]) + "\n"
    return answers


@pytest.mark.parametrize("form", FORMS)
def test_a_chat_of_several_turns(form, tmp_path):
    FORMS[form](tmp_path / "model.onnx", **({"head": "kv_cache_dim"} if form == "grouped" else {}))
    (tmp_path / "genai_config.json").write_text(
        json.dumps({"model": {"decoder": {"head_size": HEAD}}})
    )
    save_tokenizer(tmp_path, ["<|im_start|>", "<|im_end|>", "<a>", "<b>", "<c>", "<d>"])
    questions = ["Hello", "What is a tenon", "And a mortise"]
    printed = run_example("chat.py", tmp_path, "--tokens", 12, typed="\n".join(questions))
    assert printed == peer_answers(tmp_path, questions, 12)
    assert len(set(printed)) > 5


@pytest.mark.long
def test_a_chat_with_smollm2():
    folder = os.environ.get("TENON_SMOLLM2")
    if not folder:
        pytest.skip("needs TENON_SMOLLM2, the folder of optimum's export of SmolLM2-135M-Instruct")
    questions = ["What is the capital of France?", "And of Italy?"]
    printed = run_example("chat.py", folder, "--tokens", 16, typed="\n".join(questions))
    assert printed == peer_answers(Path(folder), questions, 16)
    assert "Paris" in printed and "Rome" in printed


def save_whisper(folder):
    (folder / "onnx").mkdir()
    g = Graph()
    frames = g.Reshape(g.Transpose("input_features", perm=[0, 2, 1]), [1, 30, 100 * 80])
    g.norm(g.dense(frames, inputs=100 * 80))
    values = [g.declare("input_features", 1, 80, 3000)], [g.declare(g.nodes[-1].name, 1, 30, WIDTH)]
    g.save(folder / "onnx/encoder_model.onnx", *values)
    save_merged_decoder(folder / "onnx/decoder_model_merged.onnx")
    save_tokenizer(folder, ["<end>", "<start>", "<en>", "<fr>", "<transcribe>", "<plain>"])
    config = {"eos_token_id": 58, "decoder_start_token_id": 59, "is_multilingual": True}
    config |= {"lang_to_id": {"<en>": 60, "<fr>": 61}, "task_to_id": {"transcribe": 62}}
    config |= {"no_timestamps_token_id": 63, "suppress_tokens": [0, 1], "max_length": 30}
    (folder / "generation_config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text('{"feature_size": 80}')


def peer_transcript(folder, features):
    (heard,) = peer_session(folder / "onnx/encoder_model.onnx").run(
        None, {"input_features": features}
    )
    decoder = peer_session(folder / "onnx/decoder_model_merged.onnx")
    names = [info.name for info in decoder.get_inputs()[2:-1]]
    caches, tokens = [np.zeros((1, HEADS, 0, HEAD), np.float32)] * 4, [59]
    while tokens[-1] != 58 and len(tokens) < 30:
        inputs = {"input_ids": [tokens[-1:]], "encoder_hidden_states": heard}
        inputs |= {"use_cache_branch": [len(tokens) > 1], **dict(zip(names, caches, strict=True))}
        logits, *present = decoder.run(None, inputs)
        caches = present if len(tokens) == 1 else present[:2] + caches[2:]
        allowed = {1: [60, 61], 2: [62], 3: [63]}.get(len(tokens), range(2, 59))
        tokens.append(max(allowed, key=lambda token: logits[0, -1, token]))
    return load_tokenizer(folder).decode(tokens)


def sweep(seconds, rate):
    time = np.arange(seconds * rate) / rate
    return 0.5 * np.sin(2 * np.pi * (200 + 50 * time) * time) * np.sin(np.pi * time / seconds)


def test_a_recording_longer_than_one_window(tmp_path):
    save_whisper(tmp_path)
    soundfile.write(tmp_path / "long.wav", sweep(40, 16000), 16000, "DOUBLE")
    log_mel = runpy.run_path(str(EXAMPLES / "transcribe.py"))["log_mel"]
    windows = np.split(sweep(40, 16000), [30 * 16000])
    lines = [peer_transcript(tmp_path, log_mel(each, 80).astype(np.float32)) for each in windows]
    printed = run_example("transcribe.py", tmp_path / "long.wav", "--model", tmp_path)
    assert printed.splitlines() == lines
    assert len(set(printed)) > 5


def test_the_features_of_stereo_at_another_rate_are_those_of_the_demo(tmp_path):
    soundfile.write(tmp_path / "plain.wav", sweep(3, 16000), 16000, "FLOAT")
    soundfile.write(tmp_path / "other.wav", np.outer(sweep(3, 44100), [0.5, 1.5]), 44100, "FLOAT")
    tenon("demo", tmp_path / "plain.wav", "-o", tmp_path)
    example = runpy.run_path(str(EXAMPLES / "transcribe.py"))
    features = example["log_mel"](example["read_mono"](tmp_path / "other.wav"), 80)
    np.testing.assert_allclose(features, np.load(tmp_path / "output_0.npy")[:, :, 0], atol=2e-3)


def test_whisper_tiny_hears_a_word():
    recording = corpus() / "inputs/yes_1000ms.wav"
    try:
        hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
    except OSError as error:
        pytest.skip(f"needs Xenova/whisper-tiny from the Hugging Face hub: {error}")
    assert run_example("transcribe.py", recording).strip(".!\n").lower() == "yes"


@pytest.mark.skipif(is_sanitized(), reason="espeak-ng hangs with a preloaded sanitizer")
def test_whisper_hears_what_piper_says(tmp_path):
    require(shutil.which("espeak-ng"), "espeak-ng")
    try:
        hf_hub_download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx")
        hf_hub_download(
            "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
        )
    except OSError as error:
        pytest.skip(f"needs Whisper tiny and a Piper voice from the Hugging Face hub: {error}")
    text = "The weather is fine today, so we will walk to the river."
    run_example("speak.py", text, tmp_path / "speech.wav")
    heard = run_example("transcribe.py", tmp_path / "speech.wav")
    assert re.findall(r"\w+", heard.lower()) == re.findall(r"\w+", text.lower())
