"""Works out what a service's complaint means, whether to try again, and what to tell people."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from mineclawd_net import ambient
from mineclawd_net.llm.errors import Failure, ModelError
from mineclawd_net.llm.model import Model
from mineclawd_net.redaction import MASK, Redactor
from mineclawd_net.text import ELLIPSIS, cut, one_line

MAX_MESSAGE_UNITS = 239
_MAX_EXAMINED_CHARS = 8_000


class Fault(Exception):
    """One failed attempt. Its detail may hold a key, so it leaves this package only through `explain`."""

    def __init__(self, kind: Failure, detail: str = "", *, transient: bool = False) -> None:
        super().__init__(kind.name)
        self.kind = kind
        self.detail = detail
        self.transient = transient
        self.wait_s = 0.0
        self.context_limit: int | None = None
        self.complaint = ""
        """All that the service said, in lower case."""


_SENTENCES = {
    Failure.BAD_ENDPOINT: (
        "The endpoint is not the base URL of a model API",
        "correct it with /mineclawd config {prefix}endpoint",
    ),
    Failure.UNREACHABLE: (
        "The model service cannot be reached",
        "check that it is running and that /mineclawd config {prefix}endpoint is right",
    ),
    Failure.REFUSED_KEY: (
        "The model service refused the API key",
        "set a valid one with /mineclawd config {prefix}api-key",
    ),
    Failure.UNKNOWN_MODEL: (
        "The service does not offer this model",
        "choose another with /mineclawd config {prefix}model",
    ),
    Failure.NO_TOOLS: (
        "This model is not set up to call tools",
        "turn that on in its server, or change /mineclawd config {prefix}model",
    ),
    Failure.NO_CREDIT: (
        "The account is out of credit or quota",
        "see its billing page, or change /mineclawd config {prefix}api-key",
    ),
    Failure.RATE_LIMITED: ("The model service's rate limit was reached", "wait {wait} and try again"),
    Failure.UNAVAILABLE: ("The model service is having trouble", "wait {wait} and try again"),
    Failure.CONTEXT_OVERFLOW: (
        "The conversation is too long for the model",
        "lower contextTokens in the settings, or use /mineclawd sessions new",
    ),
    Failure.TIMEOUT: ("The model stalled", "try again, or raise requestTimeoutSeconds in the settings"),
    Failure.BLOCKED: ("The model service blocked the answer", "word the request differently"),
    Failure.BROKEN_STREAM: ("The model's answer was incomplete", "try again"),
    Failure.TOO_LONG: ("The model's answer was too long", "ask for less at a time"),
    Failure.OTHER: ("The model service refused the request", "try again, or run mineclawd-net doctor"),
}

_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum (context|prompt) length|exceeds? the (available )?context"
    r"|exceed_context_size|reduce the length of the messages|exceeded model token limit"
    r"|token length too long|range of input length|greater than the context length"
    r"|input token count.{0,40}exceeds the maximum|(prompt|input) is too long|context window exceed"
    r"|context size has been exceeded|request too large|request_too_large"
)
_CONTEXT_LIMIT = re.compile(
    r"(?:maximum (?:context|prompt) length (?:is|of)|\"n_ctx\":|context size \(|token limit:?|tokens allowed"
    r"|context length of only|n_ctx:|should be \[1,|tokens >|\(tpm\): limit)[ (]*(\d{3,8})"
    r"|(\d{3,8}) maximum context length"
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|balance|credits?|funds)|exceeded_current_quota|arrearage|credit balance"
    r"|billing_(disabled|hard_limit|not_active)|requires billing|\"quotaid\": \"[^\"]*perday"
    r"|exceeded your current quota(?!.*resource_exhausted)|used all available credits"
)
# DashScope gives a passing limit the code of an empty account.
_PASSING_QUOTA = re.compile(r"allocated quota exceeded|#token-limit|throttling")
_RATE_LIMIT = re.compile(r"rate[_ ]limit|too many requests|resource[_ ]exhausted")
_BAD_KEY = re.compile(r"api[_ ]key[_ ](not valid|invalid|expired)|(invalid|incorrect)[_ ]api[_ ]key")
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(invalid|unknown|no such|not a valid)[_ ]model|no endpoints found"
    r"|\bmodels?\b.{0,200}(not found|not exist|decommissioned)|no models loaded"
)
_NO_TOOLS = re.compile(r"not support (tool|function)|--jinja|--enable-auto-tool-choice|support tool use")
_BLOCKED = re.compile(r"content_filter|content_policy|data_inspection_failed|flagged")
_RETRY_DELAY = re.compile(r'"retrydelay": "(\d+(?:\.\d+)?)s"')
_PAGE_TITLE = re.compile(r"<title>([^<]*)", re.IGNORECASE)
_KEY_IN_URL = re.compile(r"(?<=key=)[^&\s\"']+", re.IGNORECASE)


def refusal(status: int, headers: Mapping[str, str], body: bytes) -> Fault:
    """The meaning of a response whose status is not a success."""
    if 300 <= status < 400:
        return Fault(Failure.BAD_ENDPOINT, f"it redirects to {headers.get('location', '').partition('?')[0]}")
    text = body.decode(errors="replace")
    try:
        fault = complaint(json.loads(text), status)
    except ValueError, RecursionError:
        title = _PAGE_TITLE.search(text)
        fault = complaint(title[1] if title else "" if text.lstrip().startswith("<") else text, status)
    fault.wait_s = _retry_after_s(headers) or fault.wait_s
    if headers.get("x-should-retry") in ("true", "false"):
        fault.transient = headers["x-should-retry"] == "true"
    return fault


def complaint(error: Any, status: int = 0) -> Fault:
    """The meaning of an error value. One that came inside a stream has no status but the code in it."""
    said = json.dumps(error)[:_MAX_EXAMINED_CHARS].lower()
    detail = f"HTTP {status}: {_message(error)}".removesuffix(": ") if status else _message(error)
    if not status and isinstance(error, dict) and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    kind = _classify(status, said)
    fault = Fault(kind, detail, transient=kind in (Failure.RATE_LIMITED, Failure.UNAVAILABLE))
    fault.complaint = said
    if delay := _RETRY_DELAY.search(said):
        fault.wait_s = float(delay[1])
    if kind is Failure.CONTEXT_OVERFLOW and (limit := _CONTEXT_LIMIT.search(said)):
        fault.context_limit = int(limit[1] or limit[2])
    return fault


def explain(fault: Fault, model: Model) -> ModelError:
    problem, fix = _SENTENCES[fault.kind]
    fix = fix.format(
        prefix="vertex-" if model.provider == "vertex-ai" else "",
        wait=f"{fault.wait_s:.0f} s" if 1 < fault.wait_s < 1e6 else "a little",
    )
    if fault.kind is Failure.REFUSED_KEY and not model.key:
        problem = "The model service needs an API key"
    redact = Redactor()
    redact.learn([model.key.strip()])
    # Scrub before cutting, or the start of a key could be left.
    detail = _KEY_IN_URL.sub(MASK, redact(one_line(fault.detail))).rstrip(".")
    detail = cut(detail, MAX_MESSAGE_UNITS - len(f"{problem} (); {fix}."), ELLIPSIS)
    message = f"{problem} ({detail}); {fix}." if detail else f"{problem}; {fix}."
    return ModelError(fault.kind, message, context_limit=fault.context_limit)


def _classify(status: int, said: str) -> Failure:
    if _OVERFLOW.search(said) or status == 413:
        return Failure.CONTEXT_OVERFLOW
    if status == 402 or (_NO_CREDIT.search(said) and not _PASSING_QUOTA.search(said)):
        return Failure.NO_CREDIT
    if status == 401 or _BAD_KEY.search(said):
        return Failure.REFUSED_KEY
    if status == 429 or _RATE_LIMIT.search(said):
        return Failure.RATE_LIMITED
    if _NO_TOOLS.search(said):
        return Failure.NO_TOOLS
    if _NO_MODEL.search(said):
        return Failure.UNKNOWN_MODEL
    if _BLOCKED.search(said):
        return Failure.BLOCKED
    if status == 403:
        return Failure.REFUSED_KEY
    if status in (404, 405, 501):
        return Failure.UNKNOWN_MODEL if re.search(r"\bmodel\b", said) else Failure.BAD_ENDPOINT
    if status in (0, 408, 409) or status >= 500:
        return Failure.UNAVAILABLE
    return Failure.OTHER


def _message(error: Any) -> str:
    """The sentence inside any of the wrappings that services put around one."""
    while isinstance(error, dict | list) and error:
        if isinstance(error, list):
            error = error[0]
        elif inner := next((key for key in ("message", "error", "detail", "msg") if error.get(key)), None):
            error = error[inner]
        else:
            break
    return str(error or "")


def _retry_after_s(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - ambient.now_ms() / 1000
    return 0
