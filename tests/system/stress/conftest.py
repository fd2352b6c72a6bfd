import pytest

from .models import onnx_tiny, write, write_networks


@pytest.fixture(scope="session")
def networks(tmp_path_factory):
    return write_networks(tmp_path_factory.mktemp("networks"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write(tmp_path_factory.mktemp("tiny"), [("tiny.onnx", onnx_tiny())])["tiny.onnx"]
