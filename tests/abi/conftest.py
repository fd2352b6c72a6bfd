import pytest

from .builds import build_library, write_next_headers


@pytest.fixture(scope="session")
def next_headers(tmp_path_factory):
    return write_next_headers(tmp_path_factory.mktemp("next") / "include")


@pytest.fixture(scope="session")
def next_library(next_headers):
    """Under AddressSanitizer, which sees the core read past an older struct."""
    return build_library(next_headers, next_headers[0].parent, "-fsanitize=address")
