"""Opens the connection to a server, with its certificate pinned if it has one."""

import hashlib
import ssl

import trio

from mineclawd_net.errors import UserError

CONNECT_WITHIN_S = 5


class NoServer(UserError):
    """Nothing answers where the server should be."""


async def dial(host: str, port: int, tls_sha256: str = "") -> trio.abc.Stream:
    try:
        with trio.fail_after(CONNECT_WITHIN_S):
            socket = await trio.open_tcp_stream(host, port)
            return await _pinned(socket, tls_sha256) if tls_sha256 else socket
    except OSError, trio.TooSlowError, trio.BrokenResourceError:
        raise NoServer(
            f"No server answers at {host} port {port}: start one with `mineclawd-net serve`."
        ) from None


async def _pinned(socket: trio.SocketStream, tls_sha256: str) -> trio.abc.Stream:
    # The pin takes the place of a certificate authority and a host name.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    stream = trio.SSLStream(socket, context)
    try:
        await stream.do_handshake()
        if hashlib.sha256(stream.getpeercert(binary_form=True) or b"").hexdigest() != tls_sha256.lower():
            raise UserError("The server's certificate is not the one that bridge.properties names.")
    except BaseException:
        await trio.aclose_forcefully(socket)
        raise
    return stream
