import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes a model's bytes to a file, and returns its path."""

    def save(content, name="model"):
        path = tmp_path / f"{name}.tflite"
        path.write_bytes(content)
        return path

    return save
