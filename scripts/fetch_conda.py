"""Usage: fetch_conda.py DIRECTORY SPEC...

Installs packages of conda-forge, with what they depend on, into DIRECTORY.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def fetch(directory: Path, specs: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=directory.parent) as cache:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=Path(cache) / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, directory, cache_dir=Path(cache) / "packages", show_progress=False
        )


if __name__ == "__main__":
    try:
        asyncio.run(fetch(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors have no base class of their own.
        sys.exit(f"fetch_conda.py: {error}")
