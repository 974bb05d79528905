import subprocess

import pytest

from tests.java.processes import ROOT
from tests.support.programs import require


@pytest.fixture(scope="session")
def test_jar(tmp_path_factory):
    """The library's test jar, with the library beside it, built as a user builds it."""
    require("javac")
    output = tmp_path_factory.mktemp("relay build")
    subprocess.run([require("java"), ROOT / "tools/relay/Build.java", output], cwd=output, check=True)
    return output / "mineclawd-relay-test.jar"
