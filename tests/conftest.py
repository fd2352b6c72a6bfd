"""Keeps what Tenon remembers about plugins out of the user's home, and apart for each test."""

import os

import pytest

# The hub's client finds its cache by the same variable.
_cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
os.environ.setdefault("HF_HOME", os.path.join(_cache, "huggingface"))
# No folder can be made there, so nothing is remembered.
os.environ["XDG_CACHE_HOME"] = os.devnull


@pytest.fixture
def user_cache(tmp_path_factory, monkeypatch):
    """The folder in which Tenon remembers things during this test. It does not exist yet."""
    base = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(base))
    return base / "tenon"
