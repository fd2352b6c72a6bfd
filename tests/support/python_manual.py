"""The programs in docs/python.md, and a folder in which they can run."""

import re
import subprocess

from harness import ROOT, corpus

FILES = {
    "mobilenet.tflite": "models/mobilenet_v2_224_uint8.tflite",
    "cat.png": "inputs/chelsea.png",
    "labels.txt": "inputs/imagenet_labels.txt",
}


def programs():
    text = (ROOT / "docs/python.md").read_text()
    return re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run_program(python, text, directory, environment=None):
    """What the program prints."""
    for name, source in FILES.items():
        (directory / name).symlink_to(corpus() / source)
    (directory / "program.py").write_text(text)
    result = subprocess.run(
        [python, "program.py"], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def is_a_cat(label):
    return label.strip() in ("tabby", "tiger cat", "Egyptian cat")
