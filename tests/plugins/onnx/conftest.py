"""Some of these tests import the package from the build tree."""

import sys

from harness import BUILD

sys.path.insert(0, str(BUILD / "python"))
