"""Every tool once, from the model's call through the loop to the game and back, with each provider."""

import pytest

from mineclawd_net.agent.tools.catalog import TOOLS
from mineclawd_net.practice.http import serve_http
from mineclawd_net.practice.model import call, say
from mineclawd_net.wire.bridge import Method, Result, Status
from mineclawd_net.wire.channels import Event
from tests.support.rig import playing

FACTS = {"kubejs": "2001.6.5", "dedicated": "false"}
RELOADED = (
    "[12:00:00] [INFO] Loaded 1/1 KubeJS server scripts\n[12:00:00] [INFO] Server resource reload complete!\n"
)
WEB = {
    "/search": {"results": [{"title": "Lamps", "url": "http://lamps.invalid", "content": "Bright."}]},
    "/project/create": {"slug": "create", "title": "Create", "body": "Cogs."},
    "/page": "Hello.",
}


def steps(site):
    """Each tool with its arguments, and words from its result."""
    return [
        ("write-server-script", {"path": "a.js", "content": "// lamp"}, "Wrote a.js"),
        ("apply-instant-server-script", {"code": "6 * 7"}, "42"),
        ("list-server-scripts", {}, "a.js"),
        ("read-server-script", {"path": "a.js"}, "// lamp"),
        ("delete-server-script", {"path": "a.js"}, "Deleted a.js"),
        ("reload-game", {}, "no script errors"),
        ("sync-command-tree", {}, "reached: 1"),
        ("ask-user-question", {"question": "Which?", "options": ["a", "b", "c"]}, "option 3: c"),
        ("execute-command", {"command": "/seed"}, "command: /seed"),
        ("upsert-asset-record", {"category": "COMMANDS", "name": "Lamp"}, "Created commands-lamp"),
        ("list-assets", {}, "commands-lamp"),
        ("remove-asset-record", {"id": "lamp"}, "Removed"),
        ("list_mods", {}, "- Done"),
        ("list_commands", {}, "/Done"),
        ("search", {"query": "lamps"}, "Bright."),
        ("fetch_modrinth", {"mod_id": "create"}, "Cogs."),
        ("fetch_url", {"url": f"{site}/page"}, "Hello."),
        *(
            step
            for kind in ("item", "block", "fluid")
            for step in (
                (f"register-dynamic-{kind}", {"name": "Old"}, f"mineclawd:dynamic_{kind}_001"),
                (f"update-dynamic-{kind}", {"slot": "1", "name": "New"}, '"New"'),
            )
        ),
        ("unregister-dynamic-content", {"type": "Items", "slot": 1}, "Unregistered"),
        ("list-dynamic-content", {}, "items: 0/30"),
    ]


@pytest.mark.parametrize("provider", ["OPENAI", "VERTEX_AI"])
async def test_every_tool_works_through_the_loop(tmp_path, provider):
    async def run_command(player, made):
        script_id = made.arguments[0].partition(" ")[2][:12]
        return Result(made.id, Status.DONE, 1, (f"[mineclawd {script_id} done] 42",))

    async def reload(player, made):
        log = tmp_path / "logs" / "kubejs" / "server.log"
        log.parent.mkdir(parents=True)
        log.write_text(RELOADED)
        return Result(made.id, Status.DONE, 0, ())

    async with serve_http(lambda exchange: exchange.respond(200, WEB[exchange.path])) as site:
        wanted = steps(site.url)
        first, *others = (call(name, **arguments) for name, arguments, _ in wanted)
        results = []

        def script(request):
            results[:] = request.results
            return say("Ok.") if results else sum(others, first)

        settings = dict.fromkeys(["tavilyEndpoint", "modrinthEndpoint"], site.url) | {
            "provider": provider,
            "tavilyApiKey": "tvly-0123456789",
            "fetchPrivateHosts": [f"127.0.0.1:{site.port}"],
        }
        async with playing(tmp_path, script, facts=FACTS, methods=list(Method), **settings) as rig:
            rig.relay.handlers |= {"run_command": run_command, "reload": reload}
            rig.steve.type("mclawd try everything")
            for _ in ("a yes for all scripts", "the model's question"):
                rig.steve.answer(await rig.steve.question(), 2)
            assert (await rig.steve.until(Event.DONE)).text == "Ok."

    assert {name for name, _, _ in wanted} == {tool.tool_name for tool in TOOLS}
    for (name, _, words), result in zip(wanted, results, strict=True):
        assert words in result and not result.startswith("ERROR"), (name, result)
