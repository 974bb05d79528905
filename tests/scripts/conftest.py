import errno

import pytest

from mineclawd_net.store import files
from tests.scripts.bench import Bench


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "game").mkdir()
    return Bench(tmp_path / "game")


class Disk:
    """Fills up after `writes_left` more writes, in the middle of the next."""

    writes_left = None


@pytest.fixture
def disk(monkeypatch):
    disk = Disk()
    write_all = files.write_all

    def write_until_full(descriptor, data):
        if disk.writes_left == 0:
            write_all(descriptor, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        if disk.writes_left:
            disk.writes_left -= 1
        write_all(descriptor, data)

    monkeypatch.setattr(files, "write_all", write_until_full)
    return disk
