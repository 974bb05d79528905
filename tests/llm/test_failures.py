"""Refusals: what each means, what people are told, and which are retried."""

import logging
import traceback
from email.utils import formatdate
from urllib.parse import quote

import httpx
import pytest
from msgspec.structs import replace

from mineclawd_net.llm.errors import Failure, ModelError
from tests.llm.canned import FINE, KEY, OPENAI, VERTEX, Canned, delta, event, ok, refused


async def failure(service, model=OPENAI):
    with pytest.raises(ModelError) as caught:
        await service.ask(model)
    assert len(str(caught.value)) < 240
    return caught.value


def error(message, **fields):
    return {"error": {"message": message, **fields}}


QUOTA = "You exceeded your current quota, please check your plan and billing details."
DAILY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}]


@pytest.mark.parametrize(
    ("status", "body", "kind", "advice", "attempts"),
    [
        (401, error("Incorrect API key provided"), "REFUSED_KEY", "config api-key", 1),
        (400, [error("API key not valid. Please pass a valid API key.")], "REFUSED_KEY", "config api-key", 1),
        (403, error("Country not supported"), "REFUSED_KEY", "Country not supported", 1),
        (404, error("The model `x` does not exist"), "UNKNOWN_MODEL", "config model", 1),
        (404, {"error": "model 'x' not found, try pulling it first"}, "UNKNOWN_MODEL", "try pulling", 1),
        (400, error("x is not a valid model ID"), "UNKNOWN_MODEL", "config model", 1),
        (400, error("x does not support tools"), "NO_TOOLS", "call tools", 1),
        (500, error("tools param requires --jinja flag"), "NO_TOOLS", "--jinja", 1),
        (404, b"404 page not found", "BAD_ENDPOINT", "config endpoint", 1),
        (405, b"<html><title>Not Allowed</title>", "BAD_ENDPOINT", "(HTTP 405: Not Allowed)", 1),
        (308, b"", "BAD_ENDPOINT", "redirects", 1),
        (429, error(QUOTA, code="insufficient_quota"), "NO_CREDIT", "billing", 1),
        (429, error("Suspended", type="exceeded_current_quota_error"), "NO_CREDIT", "billing", 1),
        (429, error(QUOTA, status="RESOURCE_EXHAUSTED", details=DAILY), "NO_CREDIT", "quota", 1),
        (402, error("Insufficient Balance"), "NO_CREDIT", "billing", 1),
        (400, error("Access denied", code="Arrearage"), "NO_CREDIT", "billing", 1),
        (429, error(QUOTA, status="RESOURCE_EXHAUSTED"), "RATE_LIMITED", "wait", 3),
        (429, error("Allocated quota exceeded", code="insufficient_quota"), "RATE_LIMITED", "wait", 3),
        (400, error("Filtered", code="content_filter"), "BLOCKED", "differently", 1),
        (502, b"<html>\n<body>Oops</body>", "UNAVAILABLE", "(HTTP 502)", 3),
        (503, error("Loading model"), "UNAVAILABLE", "Loading model", 3),
        (422, {"object": "error", "message": "Odd\n" * 500}, "OTHER", "Odd Odd", 1),
        (400, b"[" * 50_000, "OTHER", "doctor", 1),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_refusal(status, body, kind, advice, attempts, autojump_clock):
    service = Canned(refused(status, body))
    found = await failure(service)
    assert (found.kind, len(service.requests)) == (Failure[kind], attempts)
    assert advice in str(found)


async def test_vertex_names_its_own_settings(autojump_clock):
    assert "config vertex-api-key" in str(await failure(Canned(refused(401, {})), VERTEX))


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (error("This model's maximum context length is 8192 tokens. However, you requested 9000"), 8192),
        (error("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"), 32768),
        (error("the request exceeds the available context size", n_prompt_tokens=5000, n_ctx=4096), 4096),
        (
            error("The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."),
            1048576,
        ),
        (error("prompt is too long: 210000 tokens > 200000 maximum"), 200000),
        (error("Your request exceeded model token limit: 8192"), 8192),
        (error("Range of input length should be [1, 30720]"), 30720),
        (error("Request too large on tokens per minute (TPM): Limit 6000", code="rate_limit_exceeded"), 6000),
        (error("Please reduce the length of the messages or completion."), None),
        ({"error": "The number of tokens to keep is greater than the context length"}, None),
    ],
)
async def test_overflow(body, limit, autojump_clock):
    service = Canned(refused(400, body))
    found = await failure(service)
    assert (found.kind, found.context_limit, len(service.requests)) == (Failure.CONTEXT_OVERFLOW, limit, 1)


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"endpoint": "POST http://127.0.0.1:1/v1"}, Failure.BAD_ENDPOINT),
        ({"endpoint": "127.0.0.1:1/v1"}, Failure.BAD_ENDPOINT),
        ({"endpoint": "http://127.0.0.1:99999"}, Failure.BAD_ENDPOINT),
        ({"endpoint": "http://a..invalid"}, Failure.BAD_ENDPOINT),
        ({"endpoint": "http://[::1"}, Failure.BAD_ENDPOINT),
        ({"endpoint": ""}, Failure.BAD_ENDPOINT),
        ({"key": "“pasted”"}, Failure.REFUSED_KEY),
        ({"key": "two\nlines"}, Failure.REFUSED_KEY),
        ({"provider": "vertex-ai", "name": "../x"}, Failure.UNKNOWN_MODEL),
        ({"provider": "vertex-ai", "name": "x?y"}, Failure.UNKNOWN_MODEL),
    ],
)
async def test_a_bad_setting_sends_nothing(change, kind, autojump_clock):
    service = Canned(FINE)
    assert (await failure(service, replace(OPENAI, **change))).kind is kind
    assert service.requests == []


@pytest.mark.parametrize(
    ("response", "times"),
    [
        (refused(429, {}), [0, 1.5, 4.5]),
        (httpx.ConnectError("refused"), [0, 1.5, 4.5]),
        (ok(event(error("Busy", code=503))), [0, 1.5, 4.5]),
        (refused(429, {}, retry_after="2.5"), [0, 2.5, 5.5]),
        (refused(429, {}, retry_after="nan"), [0, 1.5, 4.5]),
        (refused(429, {}, retry_after="soon"), [0, 1.5, 4.5]),
        (refused(429, {}, retry_after_ms="9000", retry_after="1"), [0, 9, 18]),
        (refused(429, error("", details=[{"retryDelay": "12.5s"}])), [0, 12.5, 25]),
        (refused(409, {}), [0, 1.5, 4.5]),
    ],
)
async def test_waits_between_attempts(response, times, autojump_clock):
    service = Canned(response, response, FINE)
    assert (await service.ask()).reply.text == "Fine."
    assert service.times == times


async def test_retry_after_as_a_date(autojump_clock):
    service = Canned(refused(503, {}, retry_after=formatdate(1030, usegmt=True)), FINE)
    service.now_ms = lambda: 1_000_000
    await service.ask()
    assert service.times == [0, 30]


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (refused(429, {}, retry_after="600"), "wait 600 s"),
        (refused(500, {}, x_should_retry="false"), "trouble"),
        (ok(delta(content="Hi"), event(error("Busy", code=503))), "Busy"),
        (ok(delta(content="Hi"), httpx.ReadError("reset")), "incomplete"),
    ],
)
async def test_not_retried(response, said, autojump_clock):
    service = Canned(response, FINE)
    assert said in str(await failure(service))
    assert len(service.requests) == 1


@pytest.mark.parametrize("model", [OPENAI, VERTEX])
@pytest.mark.parametrize(
    "response",
    [
        refused(401, error(f"Bad key {KEY}")),
        refused(500, error("x" * 150 + KEY)),
        refused(500, f"Cannot POST /v1?alt=sse&key={quote(KEY).lower()}".encode()),
        refused(302, b"", location=f"/v2?key={quote(KEY, '')}"),
        ok(event(error(KEY))),
        ok(KEY.encode()),
        httpx.ConnectError(f"No route to /v1?key={quote(KEY, '')}"),
    ],
)
async def test_the_key_reaches_no_error_or_log(model, response, caplog, autojump_clock):
    caplog.set_level(logging.DEBUG)
    found = await failure(Canned(response), model)
    assert KEY[:7] not in "".join(traceback.format_exception(found)) + repr(found.__context__) + caplog.text
