import shutil

import pytest

from mineclawd_net.store.gamedir import GameDir
from tests.store.samples import DATA


@pytest.fixture
def game(tmp_path):
    with GameDir(tmp_path / "game") as gamedir:
        yield gamedir


@pytest.fixture
def modded(tmp_path):
    """A gameDir that the mod has used."""
    with GameDir(shutil.copytree(DATA / "gamedir", tmp_path / "modded")) as gamedir:
        yield gamedir
