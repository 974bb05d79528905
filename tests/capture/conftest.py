import pytest

from tests.capture.pcaps import Decoder


@pytest.fixture
def decode(tmp_path, capsys):
    return Decoder(tmp_path / "input", capsys)
