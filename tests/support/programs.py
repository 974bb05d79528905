"""Programs other than Python that some tests need."""

import os
import shutil
from pathlib import Path

import pytest


def require(name):
    """The path of a program or file. A test is skipped without it, except in CI, where it fails."""
    found = shutil.which(name) or (str(name) if Path(name).exists() else None)
    if not found:
        (pytest.fail if os.environ.get("MINECLAWD_TEST_ALL") else pytest.skip)(f"{name} is not installed")
    return found
