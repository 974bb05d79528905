"""Web search through Tavily."""

import re

import msgspec
from msgspec import Struct

from mineclawd_net.errors import UserError
from mineclawd_net.redaction import MASK
from mineclawd_net.text import ELLIPSIS, cut, one_line
from mineclawd_net.web.download import Download, call_service, quoted

MAX_QUERY_CHARS = 400
MAX_RESULTS = 10
MAX_SUMMARY_CHARS = 1_500
MAX_TITLE_CHARS = 150
MAX_LINK_CHARS = 400
MAX_SNIPPET_CHARS = 800

_EXPLANATIONS = {
    401: "Tavily does not accept the key. An operator must check the setting tavily-api-key.",
    429: "Tavily is getting too many searches from this key. Try again in a minute.",
    432: "The Tavily plan's credits are used up.",
    433: "The Tavily account's spending limit is reached.",
}


class _Result(Struct, frozen=True):
    url: str
    title: str | None = None
    content: str | None = None


class _Reply(Struct, frozen=True):
    results: tuple[_Result, ...]
    answer: str | None = None


async def search(endpoint: str, key: str, query: str, max_results: int) -> str:
    """The results as text, which is blank if there are none."""
    # An HTTP library would refuse any other key with an error that spells it out.
    if not re.fullmatch("[!-~]+", key):
        raise UserError("The Tavily key holds a space or a stray character. An operator must set it again.")
    count = min(max(max_results, 1), MAX_RESULTS)
    request = {
        "query": cut(query, MAX_QUERY_CHARS),
        "max_results": count,
        "search_depth": "advanced",
        "include_answer": True,
    }
    address = endpoint.rstrip("/").removesuffix("/search") + "/search"
    reply = _parse(await call_service(address, key=key, json=request), key)

    def shown(text: str | None, limit: int) -> str:
        return cut(one_line((text or "").replace(key, MASK)), limit, ELLIPSIS)

    summary = [f"Summary: {shown(reply.answer, MAX_SUMMARY_CHARS)}"] if reply.answer else []
    results = [
        f"{number}. {shown(result.title, MAX_TITLE_CHARS)}\n"
        f"{shown(result.url, MAX_LINK_CHARS)}\n{shown(result.content, MAX_SNIPPET_CHARS)}"
        for number, result in enumerate(reply.results[:count], 1)
    ]
    return "\n\n".join(summary + results)


def _parse(download: Download, key: str) -> _Reply:
    if not download.succeeded:
        words = quoted(download.body[:10_000].decode(errors="replace"), key)
        unexplained = f"Tavily answered with HTTP status {download.status}. {words}".strip()
        raise UserError(_EXPLANATIONS.get(download.status, unexplained))
    try:
        return msgspec.json.decode(download.body, type=_Reply)
    except ValueError, msgspec.DecodeError, RecursionError:
        raise UserError("The answer is not one of Tavily's. Check the setting tavily-endpoint.") from None
