import shutil

import pytest

from .support import Shell, unpack


@pytest.fixture(scope="session")
def shell(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("package"))


@pytest.fixture
def own_shell(shell, tmp_path_factory):
    """The same with a copy of the package, for a test that installs into it."""
    return Shell(shutil.copytree(shell.prefix, tmp_path_factory.mktemp("own") / "tenon", True))
