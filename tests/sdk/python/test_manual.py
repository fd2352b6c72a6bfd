"""The manual's programs work as they are written."""

import sys

from python_manual import is_a_cat, programs, run_program


def test_five_lines_classify_a_picture_and_the_rest_follow(tmp_path):
    first, *rest = programs()
    assert len(first.splitlines()) == 5
    printed = run_program(sys.executable, "\n".join([first, *rest]), tmp_path)
    assert is_a_cat(printed.splitlines()[0])
    assert "depthwise_conv2d" in printed
