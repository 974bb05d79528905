"""The client on real loopback sockets: reuse, cancelling, pacing, TLS and proxies."""

import datetime
import ipaddress
import logging
import socket
import ssl

import httpx
import pytest
import trio
import trio.testing
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from mineclawd_net.llm import client as client_module
from mineclawd_net.llm import transport
from mineclawd_net.llm.client import open_model_client
from mineclawd_net.llm.errors import Failure, ModelError
from mineclawd_net.llm.messages import ToolResult
from mineclawd_net.llm.model import Model
from mineclawd_net.llm.pacing import TICK_S
from mineclawd_net.practice.http import serve_http
from mineclawd_net.practice.model import TITLE, call, fail, say, serve_model, stall
from mineclawd_net.tasks import background
from tests.llm.canned import DONE, HELLO, KEY, TOOLS, delta


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=practice")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path = tmp_path / "practice.pem"
    path.write_bytes(
        signed.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return path


@pytest.fixture
def server_tls(certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


@pytest.fixture(params=["plain", "tls"])
def tls(request, server_tls):
    return server_tls if request.param == "tls" else None


@pytest.fixture(autouse=True)
def no_waits_or_proxies(monkeypatch):
    monkeypatch.setattr(client_module, "RETRY_STEP_S", 0)
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def ask(client, endpoint, on_text=len, *, provider="openai", messages=HELLO, timeout_s=30):
    return await client.stream(Model(provider, endpoint, KEY, "m", timeout_s), "", messages, TOOLS, on_text)


async def failure(endpoint, **options):
    async with open_model_client() as client:
        with pytest.raises(ModelError) as caught:
            await ask(client, endpoint, **options)
    return caught.value


@pytest.mark.parametrize("provider", ["openai", "vertex-ai"])
async def test_rounds_retries_and_titles_share_a_connection(provider, tls, caplog):
    caplog.set_level(logging.DEBUG)
    long = "💎" * 200_000
    script = [fail(429), say("On it.") + call("run", command="seed") + call("look"), say(long, ".")]
    async with serve_model(script, tls=tls) as model, open_model_client() as client:
        reply = (await ask(client, model.endpoint, provider=provider)).reply
        history = [*HELLO, reply, *(ToolResult(long * 4, item.id, item.name) for item in reply.calls)]
        assert (
            await ask(client, model.endpoint, provider=provider, messages=history)
        ).reply.text == f"{long}."
        title = await client.complete(Model(provider, model.endpoint, KEY, "m", 30), "Name it.", "Hello")
    assert [(item.name, item.arguments) for item in reply.calls] == [
        ("run", '{"command":"seed"}'),
        ("look", "{}"),
    ]
    assert (title.reply.text, len(model.requests), model.server.connections) == (TITLE, 3, 1)
    assert KEY[:7] not in caplog.text


@pytest.mark.parametrize("provider", ["openai", "vertex-ai"])
async def test_a_script_can_be_a_function(provider):
    def script(request):
        return say(request.prompt, *request.results) if request.results else call(request.tools[0])

    async with serve_model(script) as model, open_model_client() as client:
        reply = (await ask(client, model.endpoint, provider=provider)).reply
        history = [*HELLO, reply, ToolResult("!", reply.calls[0].id, "run")]
        assert (await ask(client, model.endpoint, provider=provider, messages=history)).reply.text == "Hello!"


async def test_cancelling_hangs_up(tls):
    async with (
        serve_model([say("Hi") + stall(), say("Again")], tls=tls) as model,
        open_model_client() as client,
    ):
        with trio.CancelScope() as scope:
            await ask(client, model.endpoint, lambda text: scope.cancel())
        with trio.fail_after(10):
            await model.hung_up.wait()
        assert (await ask(client, model.endpoint)).reply.text == "Again"


async def test_the_callers_own_exception_passes_through_and_hangs_up():
    async with serve_model([say("Hi") + stall()]) as model, open_model_client() as client:
        with pytest.raises(ZeroDivisionError):
            await ask(client, model.endpoint, lambda text: 1 / 0)
        with trio.fail_after(10):
            await model.hung_up.wait()


async def test_a_stall_times_out():
    async with serve_model([say("Hi") + stall()]) as model:
        assert (await failure(model.endpoint, timeout_s=0.05)).kind is Failure.TIMEOUT


async def test_a_dropped_connection_is_a_broken_stream(tls):
    async def handler(exchange):
        await exchange.start()
        await exchange.write(delta(content="Hi"))
        await exchange.abort()

    async with serve_http(handler, tls=tls) as server:
        assert (await failure(server.url)).kind is Failure.BROKEN_STREAM


@pytest.mark.parametrize(
    ("head", "body", "whole"),
    [
        (b"HTTP/1.0 200 OK", b"%b", True),
        (
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked",
            b"1\r\n\n\r\nSIZE;a=b\r\n%b\r\n0\r\nc: d\r\n\r\n",
            True,
        ),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked", b"9\r\n%b\r\n0\r\n\r\n", False),
        (b"SSH-2.0-not-http", b"%b", False),
    ],
)
async def test_unusual_framing(head, body, whole):
    events = delta("stop", content="Hi")

    async def answer(stream):
        request = b""
        while not request.endswith(b"]}"):
            request += await stream.receive_some()
        await stream.send_all(head + b"\r\n\r\n" + body.replace(b"SIZE", b"%x" % len(events)) % events)

    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    endpoint = f"http://127.0.0.1:{listeners[0].socket.getsockname()[1]}"
    async with background() as nursery, open_model_client() as client:
        await nursery.start(trio.serve_listeners, answer, listeners)
        if whole:
            assert (await ask(client, endpoint)).reply.text == "Hi"
        else:
            assert (await failure(endpoint)).kind in (Failure.BROKEN_STREAM, Failure.UNREACHABLE)


async def test_a_connection_closed_while_idle_is_replaced(tls, monkeypatch):
    monkeypatch.setattr(client_module, "MAX_RETRIES", 0)
    exchanges = []

    async def handler(exchange):
        exchanges.append(exchange)
        await exchange.respond(200, delta("stop", content="Hi") + DONE)

    async with serve_http(handler, tls=tls) as server, open_model_client() as client:
        await ask(client, server.url)
        await exchanges[0].abort()
        await trio.testing.wait_all_tasks_blocked(0.01)
        assert (await ask(client, server.url)).reply.text == "Hi"


async def test_a_dead_endpoint():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        found = await failure(f"http://{address}/v1", provider="vertex-ai")
    assert found.kind is Failure.UNREACHABLE
    assert f"nothing answers at {address}" in str(found)


async def test_an_unknown_certificate_is_refused(server_tls, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    async with serve_model([say("Hi")], tls=server_tls) as model:
        assert "certificate is not trusted" in str(await failure(model.endpoint))
    assert (model.requests, model.server.connections) == ([], 1)


async def test_a_certificate_for_another_name_is_refused(server_tls):
    async with serve_model([say("Hi")], tls=server_tls) as model:
        assert "mismatch" in str(await failure(model.endpoint.replace("127.0.0.1", "localhost")))


async def test_there_is_no_cap_on_streams():
    streams, shown, everyone = 120, [], trio.Event()

    def on_text(text):
        shown.append(text)
        if len(shown) == streams:
            everyone.set()

    script = [say("Hi") + stall(everyone)] * streams
    async with serve_model(script) as model, open_model_client() as client, trio.open_nursery() as nursery:
        for _ in range(streams):
            nursery.start_soon(ask, client, model.endpoint, on_text)
    assert model.server.connections == streams


async def test_the_first_text_comes_at_once_and_the_rest_once_a_tick(tls, mock_clock):
    """The clock moves only when this test moves it, so what is read in between was not made to wait."""
    texts, shown = trio.open_memory_channel(100), []

    async def handler(exchange):
        await exchange.start()
        async for chunk in texts[1]:
            await exchange.write(chunk)

    async def send(*chunks, after_s=0.0):
        mock_clock.jump(after_s)
        for chunk in chunks:
            await texts[0].send(chunk)
            await trio.testing.wait_all_tasks_blocked(0.02)

    async with serve_http(handler, tls=tls) as server, open_model_client() as client, background() as nursery:
        nursery.start_soon(ask, client, server.url, shown.append)
        while texts[1].statistics().tasks_waiting_receive == 0:
            await trio.testing.wait_all_tasks_blocked(0.02)
        await send(delta(reasoning="Hm"))
        await send(delta(reasoning="Hm"), delta(content="a"), delta(content="b"), after_s=1)
        assert shown == ["a", "b"]
        await send(*(delta(content=text) for text in "cdef"), after_s=1)
        assert shown[2:] == ["c"]
        await send(b"", after_s=TICK_S + 0.001)
        assert shown[3:] == ["def"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://model.invalid/v1", "http://127.0.0.1:2"),
        ("http://model.invalid/v1", "http://127.0.0.1:3"),
        ("https://model.inside.invalid/v1", None),
        ("http://localhost:11434/v1", None),
        ("http://127.0.0.9/v1", None),
        ("https://[::1]/v1", None),
    ],
)
def test_choice_of_proxy(url, expected, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:2")
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:3")
    monkeypatch.setenv("NO_PROXY", "other.invalid, .inside.invalid")
    proxy = transport.proxy_for(httpx.URL(url))
    assert (proxy and proxy.url) == expected


async def test_a_tunnel_through_a_proxy(server_tls, tls, monkeypatch):
    heads = []

    async def copy(source, sink):
        async for data in source:
            await sink.send_all(data)

    async def tunnel(stream):
        if tls:
            stream = trio.SSLStream(stream, tls, server_side=True, https_compatible=True)
        heads.append(bytes(await stream.receive_some()))
        async with await trio.open_tcp_stream("127.0.0.1", model.server.port) as far, background() as nursery:
            await stream.send_all(b"HTTP/1.1 200 OK\r\n\r\n")
            nursery.start_soon(copy, far, stream)
            await copy(stream, far)

    monkeypatch.setattr(transport, "_is_loopback", lambda host: False)
    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    port = listeners[0].socket.getsockname()[1]
    monkeypatch.setenv("HTTPS_PROXY", f"{'https' if tls else 'http'}://me:word@127.0.0.1:{port}")
    script = [say("a", "b")] * 2
    async with (
        serve_model(script, tls=server_tls) as model,
        open_model_client() as client,
        background() as nursery,
    ):
        await nursery.start(trio.serve_listeners, tunnel, listeners)
        assert [(await ask(client, model.endpoint)).reply.text for _ in range(2)] == ["ab", "ab"]
    [head] = heads
    assert head.startswith(b"CONNECT 127.0.0.1:")
    assert b"Basic bWU6d29yZA==" in head
