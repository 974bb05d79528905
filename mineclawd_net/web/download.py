"""One HTTP request with its redirects, bounded in time and size."""

import functools
import re
import zlib
from collections.abc import Iterable, Mapping
from typing import cast

import httpx
import trio
from msgspec import Struct

from mineclawd_net import __version__, ambient
from mineclawd_net.errors import UserError
from mineclawd_net.llm.diagnosis import Fault
from mineclawd_net.llm.transport import proxy_for
from mineclawd_net.redaction import MASK
from mineclawd_net.text import ELLIPSIS, cut, one_line
from mineclawd_net.web.guard import PublicOnly

MEBIBYTE = 1024 * 1024
MAX_PAGE_BYTES = 16 * MEBIBYTE
MAX_SERVICE_BYTES = 2 * MEBIBYTE
TIME_LIMIT_S = 30
CONNECT_TIME_LIMIT_S = 8
MAX_REDIRECTS = 8
MAX_URL_CHARS = 4_000
MAX_QUOTE_CHARS = 300

_HEADERS = {"user-agent": f"mineclawd-net/{__version__}", "accept-encoding": "gzip"}
_PAGE_TYPES = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"
# Servers give no type, or `octet-stream`, to many a script and config file. Their bytes decide later.
_TEXT_TYPE = re.compile(r"|text/.*|(?!image/).*(json\w*|[/+]xml|script|yaml|toml|/x-sh|/octet-stream)")
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS

_tls_context = functools.cache(httpx.create_ssl_context)


class Download(Struct, frozen=True):
    url: str
    """Where the redirects ended."""
    status: int
    media_type: str
    charset: str
    body: bytes

    @property
    def succeeded(self) -> bool:
        return httpx.codes.is_success(self.status)


class _Transport(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return await super().handle_async_request(request)
        except httpx.ConnectError as error:
            # Under trio, a TLS failure has no words but those of its cause.
            cause: BaseException = error
            while not str(cause) and (deeper := cause.__cause__ or cause.__context__):
                cause = deeper
            raise httpx.ConnectError(str(cause)) from None


async def get_page(address: str, private_hosts: Iterable[str]) -> Download:
    """Get an address that the model chose. It must be public, unless its host is in `private_hosts`.

    No proxy is used, since a proxy would look the name up again.
    """
    request = _request("GET", parse_url(address), {"accept": _PAGE_TYPES})
    async with await _open_transport() as transport:
        return await _follow(PublicOnly(transport, private_hosts), request, MAX_PAGE_BYTES)


async def call_service(address: str, *, key: str = "", json: object = None) -> Download:
    """Call an endpoint that the operator chose: a POST if there is `json`, else a GET."""
    headers = {"accept": "application/json"} | ({"authorization": f"Bearer {key}"} if key else {})
    request = _request("GET" if json is None else "POST", parse_url(address), headers, json)
    try:
        proxy = proxy_for(request.url)
    except Fault as fault:
        raise UserError(f"Could not reach {request.url.host}: {fault.detail}.") from None
    async with await _open_transport(proxy) as transport:
        return await _follow(transport, request, MAX_SERVICE_BYTES, key)


def parse_url(address: str, base: httpx.URL | None = None) -> httpx.URL:
    if len(address) > MAX_URL_CHARS:
        raise UserError(f"The address is longer than {MAX_URL_CHARS:,} characters.")
    try:
        url = base.join(address.strip()) if base else httpx.URL(address.strip())
        is_usable = url.scheme in ("http", "https") and url.host and (url.port or 0) in range(65_536)
    except httpx.InvalidURL, ValueError:
        is_usable = False
    if not is_usable:
        what = "The site redirects to something that" if base else "That"
        raise UserError(f"{what} is not a valid address beginning with http:// or https://.")
    return url.copy_with(fragment=None, userinfo=b"")


def quoted(text: str, key: str = "") -> str:
    """A stranger's words, made fit for an error message."""
    return cut(one_line(text.replace(key, MASK) if key else text), MAX_QUOTE_CHARS, ELLIPSIS)


async def _open_transport(proxy: httpx.Proxy | None = None) -> _Transport:
    try:
        tls = await trio.to_thread.run_sync(_tls_context)
    except OSError as error:
        raise UserError(f"The trusted certificates cannot be read: {error}") from None
    # No connection is kept: one that was made to a bare address could be reused for another name.
    return _Transport(tls, proxy=proxy, limits=httpx.Limits(max_keepalive_connections=0))


def _request(method: str, url: httpx.URL, headers: Mapping[str, str], json: object = None) -> httpx.Request:
    extensions = {"timeout": {"connect": CONNECT_TIME_LIMIT_S}}
    return httpx.Request(method, url, headers={**_HEADERS, **headers}, json=json, extensions=extensions)


async def _follow(
    transport: httpx.AsyncBaseTransport, request: httpx.Request, max_bytes: int, key: str = ""
) -> Download:
    """Only a GET is redirected, and a key travels only in a POST."""
    try:
        with trio.fail_after(TIME_LIMIT_S):
            for _ in range(MAX_REDIRECTS + 1):
                response = await ambient.exchange(transport, request)
                try:
                    if request.method != "GET" or not response.has_redirect_location:
                        return await _read(request.url, response, max_bytes)
                finally:
                    await response.aclose()
                request = _redirected(request, response.headers["location"])
        reason = f"it redirects more than {MAX_REDIRECTS} times"
    except trio.TooSlowError:
        reason = f"it took longer than {TIME_LIMIT_S} s"
    except httpx.TimeoutException:
        reason = "it does not answer"
    except httpx.TransportError as error:
        reason = quoted(str(error), key).rstrip(".") or "the connection broke"
    raise UserError(f"Could not read from {quoted(request.url.host)}: {reason}.")


def _redirected(request: httpx.Request, location: str) -> httpx.Request:
    url = parse_url(location, request.url)
    if (request.url.scheme, url.scheme) == ("https", "http"):
        raise UserError("The site redirects from https to unencrypted http, which is not followed.")
    return _request("GET", url, {"accept": request.headers["accept"]})


async def _read(url: httpx.URL, response: httpx.Response, max_bytes: int) -> Download:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if response.is_success and not _TEXT_TYPE.fullmatch(media_type):
        raise UserError(f"That address holds {quoted(media_type)}, and only text can be read.")
    chunks, size = [], 0
    # httpx would inflate without a limit, so the stream is read raw. Only cancelling leaves it cleanly.
    with trio.CancelScope() as reading, ambient.reading(response) as witness:
        async for chunk in cast(httpx.AsyncByteStream, response.stream):
            if witness:
                witness(chunk)
            chunks.append(chunk)
            size += len(chunk)
            if size > max_bytes:
                reading.cancel()
    _refuse_over(size, max_bytes)
    encoding = response.headers.get("content-encoding", "").lower()
    body = await trio.to_thread.run_sync(_assemble, chunks, encoding, max_bytes)
    return Download(str(url), response.status_code, media_type, response.charset_encoding or "", body)


def _assemble(chunks: list[bytes], encoding: str, max_bytes: int) -> bytes:
    body = b"".join(chunks)
    if encoding in ("br", "zstd", "compress"):
        raise UserError(f"The site compressed its answer with {encoding}, although only gzip was asked for.")
    if not body or encoding not in ("gzip", "x-gzip", "deflate"):
        return body
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        body = inflater.decompress(body, max_bytes + 1)
    except zlib.error:
        body = b""
    _refuse_over(len(body), max_bytes)
    if not inflater.eof:
        raise UserError("The site's compressed answer is damaged.")
    return body


def _refuse_over(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise UserError(f"The answer is larger than {max_bytes // MEBIBYTE} MiB, the most that is read.")
