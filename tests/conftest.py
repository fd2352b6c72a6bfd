"""Keeps what Tenon remembers about plugins out of the user's home, and apart for each test."""

import os

import pytest
from harness import BUILD

# The hub's client finds its cache by the same variable.
_cache = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
os.environ.setdefault("HF_HOME", os.path.join(_cache, "huggingface"))
# Drivers keep their caches there. Tenon keeps none: see tests/CMakeLists.txt.
os.environ["XDG_CACHE_HOME"] = str(BUILD / "tests" / "cache")


@pytest.fixture
def user_cache(tmp_path_factory, monkeypatch):
    """The folder in which Tenon remembers things during this test. It does not exist yet."""
    base = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(base))
    return base / "tenon"
