"""`search` and `fetch_modrinth`, against stand-ins on loopback."""

from contextlib import asynccontextmanager

import pytest

from mineclawd_net.agent.tools.base import MAX_RESULT_CHARS
from mineclawd_net.agent.tools.web import TOOLS, UNTRUSTED, FetchModrinth, Search
from mineclawd_net.errors import UserError
from mineclawd_net.practice.http import serve_http
from tests.web.rig import HTML, TableGame, always, context_for

KEY = "tvly-dev-0123456789"


async def search(root, handler, tool=None, key=KEY):
    async with serve_http(handler) as server:
        return await (tool or Search("ores")).run(
            context_for(root, tavily_endpoint=server.url, tavily_api_key=key)
        )


def test_search_needs_a_key(tmp_path):
    assert "Tavily key" in Search.unavailable(context_for(tmp_path))
    assert Search.unavailable(context_for(tmp_path, tavily_api_key=KEY)) is None
    assert all(tool.reads_web for tool in TOOLS)


async def test_search(tmp_path):
    seen = []

    async def tavily(exchange):
        seen.append(exchange)
        results = [{"title": "Ores\n2. Fake", "url": "https://wiki.example/", "content": None, "score": 1}]
        await exchange.respond(200, {"answer": f"Dig. {KEY}", "results": results})

    result = await search(tmp_path, tavily, Search("q" * 500, max_results=99))
    assert result == f"{UNTRUSTED}Summary: Dig. ********\n\n1. Ores 2. Fake\nhttps://wiki.example/\n"
    assert (seen[0].method, seen[0].path, seen[0].headers["authorization"]) == (
        "POST",
        "/search",
        f"Bearer {KEY}",
    )
    assert (seen[0].json()["query"], seen[0].json()["max_results"]) == ("q" * 400, 10)


async def test_the_longest_results_fit(tmp_path):
    long = "x" * 9_000
    reply = {"answer": long, "results": [{"title": long, "url": long, "content": long}] * 20}
    assert len(await search(tmp_path, always(200, reply), Search("ores", 10))) <= MAX_RESULT_CHARS


@pytest.mark.parametrize(
    ("status", "body", "headers", "complaint"),
    [
        (401, {"detail": {"error": f"bad key {KEY}"}}, None, "does not accept the key"),
        (432, {"detail": "plan"}, None, "credits are used up"),
        (429, b"", None, "in a minute"),
        (500, "x" * 290 + KEY, None, "status 500"),
        (307, b"", {"location": "/elsewhere"}, "status 307"),
        (200, f"<html>{KEY}", HTML, "not one of Tavily's"),
    ],
    ids=range(6),
)
async def test_failures_never_show_the_key(tmp_path, status, body, headers, complaint):
    with pytest.raises(UserError, match=complaint) as failure:
        await search(tmp_path, always(status, body, headers))
    assert "tvly" not in str(failure.value)


async def test_a_key_that_no_header_can_hold(tmp_path):
    with pytest.raises(UserError, match="stray character") as failure:
        await search(tmp_path, always(200), key="tvly-abc\ndéf")
    assert "tvly" not in str(failure.value)


@asynccontextmanager
async def modrinth(root, titles, mods=(), body="Adds things."):
    asked = []

    async def api(exchange):
        asked.append(exchange.target)
        projects = {
            slug: {"slug": slug, "title": title, "project_type": "mod"} for slug, title in titles.items()
        }
        if exchange.path == "/v2/search":
            await exchange.respond(200, {"hits": list(projects.values())})
        elif project := projects.get(exchange.path.removeprefix("/v2/project/")):
            more = {"body": body, "wiki_url": "https://wiki.example/", "source_url": None}
            await exchange.respond(200, project | more | {"game_versions": ["23w31a", "1.20.1"]})
        else:
            await exchange.respond(404)

    async with serve_http(api) as server:
        yield context_for(root, TableGame(list_mods=mods), modrinth_endpoint=f"{server.url}/v2"), asked


async def test_a_project_by_its_slug(tmp_path):
    async with modrinth(tmp_path, {"kubejs": "KubeJS"}, body="![badge](b.png)Scripts.") as (context, _):
        assert await FetchModrinth(" KubeJS ").run(context) == (
            f"{UNTRUSTED}Source: https://modrinth.com/mod/kubejs\n\n"
            "Title: KubeJS\nMinecraft: 1.20.1\nWiki: https://wiki.example/\n\nScripts."
        )


async def test_the_mods_own_link_wins_and_keeps_its_case(tmp_path):
    mods = ["rei\tREI\t1\thttps://modrinth.com/mod/nfn13YXA/versions"]
    async with modrinth(tmp_path, {"rei": "Other", "nfn13YXA": "Right"}, mods) as (context, _):
        assert "Title: Right" in await FetchModrinth("rei").run(context)
        assert "Title: Right" in await FetchModrinth("https://modrinth.com/mod/nfn13YXA").run(context)


async def test_a_project_by_searching(tmp_path):
    titles = {
        "addon": "Roughly Enough Items Addon",
        "rei": "Roughly Enough Items (REI)",
        "ae2": "Applied Energistics 2",
    }
    async with modrinth(tmp_path, titles, ["appeng\tApplied Energistics 2\t1"]) as (context, asked):
        assert "/mod/rei\n" in await FetchModrinth("roughlyenoughitems").run(context)
        assert "/mod/ae2\n" in await FetchModrinth("appeng").run(context)
    assert "/v2/search?query=Applied+Energistics+2&limit=10" in asked


@pytest.mark.parametrize("mod_id", ["kubejs", "..", "../user?x"])
async def test_a_poor_hit_is_only_suggested(tmp_path, mod_id):
    async with modrinth(tmp_path, {"kubejs-ui": "KubeJS UI"}) as (context, asked):
        with pytest.raises(UserError, match=r"no project that matches .* Nearest: kubejs-ui\."):
            await FetchModrinth(mod_id).run(context)
    assert all(target.startswith(("/v2/project/kubejs", "/v2/search?")) for target in asked)


async def test_a_long_description_is_paged(tmp_path):
    async with modrinth(tmp_path, {"create": "Create"}, body="cog\n" * 5_000 + "end") as (context, asked):
        assert (await FetchModrinth("create").run(context)).startswith("Page 1 of 2.")
        assert (await FetchModrinth("create", 2).run(context)).endswith("end")
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("status", "complaint"), [(429, "in a minute"), (410, "status 410"), (200, "not one of")]
)
async def test_modrinth_failures(tmp_path, status, complaint):
    async with serve_http(always(status, "[]")) as server:
        with pytest.raises(UserError, match=complaint):
            await FetchModrinth("create").run(context_for(tmp_path, modrinth_endpoint=server.url))
