"""One game's way to read pages: it downloads, converts, and remembers what has further pages."""

import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import trio
from msgspec import Struct

import mineclawd_net
from mineclawd_net import ambient
from mineclawd_net.errors import UserError
from mineclawd_net.web import convert
from mineclawd_net.web.download import MEBIBYTE, Download, get_page, quoted

CONVERT_TIME_LIMIT_S = 30
MAX_CONVERSIONS = 2
MAX_KEPT_DOCUMENTS = 8
MAX_KEPT_BYTES = 32 * MEBIBYTE
KEPT_FOR_MS = 15 * 60 * 1000


class Document(Struct, frozen=True):
    source: str
    pages: Sequence[bytes]
    """In UTF-8, so that only the page that is asked for is ever decoded."""


class _Kept(Struct, frozen=True):
    document: Document
    size: int
    until_ms: int


class Reader:
    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}
        self._conversions = trio.CapacityLimiter(MAX_CONVERSIONS)

    async def open(self, name: str, page: int, load: Callable[[], Awaitable[Document]]) -> Document:
        """The first page is always loaded afresh. Later ones come from that same copy while it is kept."""
        now_ms = ambient.now_ms()
        self._kept = {other: kept for other, kept in self._kept.items() if kept.until_ms > now_ms}
        if page > 1 and name in self._kept:
            return self._kept[name].document
        document = await load()
        self._kept.pop(name, None)
        if len(document.pages) > 1:
            self._keep(name, _Kept(document, sum(map(len, document.pages)), now_ms + KEPT_FOR_MS))
        return document

    async def fetch(self, address: str, private_hosts: Iterable[str]) -> Document:
        download = await get_page(address, private_hosts)
        if not download.succeeded:
            raise UserError(f"The site answered with HTTP status {download.status}.")
        async with self._conversions:
            try:
                return Document(download.url, await _convert(download))
            except OSError as error:
                raise UserError(f"The process that turns pages into text cannot start: {error}") from None

    def _keep(self, name: str, new: _Kept) -> None:
        while self._kept and (
            len(self._kept) >= MAX_KEPT_DOCUMENTS
            or new.size + sum(kept.size for kept in self._kept.values()) > MAX_KEPT_BYTES
        ):
            del self._kept[next(iter(self._kept))]
        self._kept[name] = new


async def _convert(download: Download) -> list[bytes]:
    arguments = (download.url, quoted(download.media_type), quoted(download.charset))
    with trio.move_on_after(CONVERT_TIME_LIMIT_S):
        run = partial(
            trio.run_process,
            [sys.executable, "-m", convert.__name__, *arguments],
            # `-m` imports from the working directory, which must not be one that others write to.
            cwd=Path(mineclawd_net.__file__).parent.parent,
            stdin=download.body,
            capture_stdout=True,
            capture_stderr=True,
            check=False,
        )
        process = await ambient.wait_for(ambient.PROCESS, run)
        if process.returncode == 0:
            return process.stdout.split(convert.PAGE_BREAK.encode())
        if process.returncode == convert.EXIT_REFUSED:
            raise UserError(process.stdout.decode())
        cause = quoted(process.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        raise UserError(f"The page could not be turned into text ({cause or 'the converter was killed'}).")
    raise UserError(f"The page is too tangled to turn into text within {CONVERT_TIME_LIMIT_S} s.")
