"""A request that changes every kind of file, and what must hold however it was cut short."""

import json
import shutil

from mineclawd_net.practice.model import call, say
from mineclawd_net.store.files import TEMP_SUFFIX
from mineclawd_net.wire.channels import Event, OpenQuestion
from tests.faults.checks import contents, idle, stored_histories
from tests.support.rig import linked, playing

FACTS = {"kubejs": "2001.6.5", "dedicated": "false"}
SCRIPT = "kubejs/server_scripts/mineclawd/lamp.js"
EVERY_FILE_OLD, EVERY_FILE_NEW = ["old"] * 3, ["new"] * 3


def model(request):
    """The wish `old` or `new` gives that name to a script, a placeholder and an asset."""
    version = request.prompt.split()[-1]
    if request.results or version not in ("old", "new"):
        return say(f"Finished {version}.")
    return (
        call("execute-command", command=f"say {version}")
        + call("write-server-script", path="lamp.js", content=version)
        + call(f"{'register' if version == 'old' else 'update'}-dynamic-item", slot=1, name=version)
        + call("upsert-asset-record", category="commands", id="lamp", name=version)
    )


async def wish_and_approve(player, wish):
    """Until the request has ended or was refused. What arrived is in the relay's `everything`."""
    if (await player.run(f"mclawd {wish}")).accepted:
        while True:
            *_, last = await player.until(
                lambda message: (
                    isinstance(message, OpenQuestion) or getattr(message, "event", 0) == Event.DONE
                )
            )
            if not isinstance(last, OpenQuestion):
                return
            player.answer(last.payload(), 1)


async def make_template(root):
    """A gameDir with one finished request, for `copy_of`."""
    async with playing(root, model, facts=FACTS) as rig:
        await wish_and_approve(rig.steve, "old")
        await idle(rig.game)
        assert await versions(rig) == EVERY_FILE_OLD
        await rig.steve.run("mineclawd sessions new")
    return root


def copy_of(template, name):
    return shutil.copytree(template, template.with_name(name))


async def versions(rig):
    [asset] = await rig.game.dir.assets.list(str(rig.steve.id))
    placeholders = await rig.game.dir.dynamic.payload(rig.game.dir.settings.current(), rig.game.facts)
    return [(rig.root / SCRIPT).read_text(), json.loads(placeholders)["items"][0]["name"], asset.name]


async def check_recovery(rig, before):
    """`rig` is the server after the fault, and `before` the relay that saw the request `new`."""
    async with linked(rig.root, FACTS) as rig.relay:
        rig.steve = await rig.relay.join()
        found = await versions(rig)
        histories = stored_histories(rig.root)
        await rig.steve.run("mineclawd sessions list")  # It reads every session's file.
        replies = [reply for history in histories for reply in contents(history, "assistant")]
        assert set(found) <= {"old", "new"}
        assert "Finished old." in replies
        if before.everything.events(Event.DONE) and not before.everything.error:
            assert "Finished new." in replies

        # The model is never told that a call was not run if it was, nor that it worked if it did not.
        results = [contents(history, "tool") for history in histories if "new" in contents(history, "user")]
        effects = [before.commands == ["say new"], *(version == "new" for version in found)]
        told = (results and results[0]) or ["Not run"] * len(effects)
        for took_effect, result in zip(effects, told, strict=True):
            assert "Interrupted" in result or took_effect != ("Not run" in result or "ERROR" in result)

        seen = await rig.steve.wish("again")
        assert (seen.text, seen.error, rig.relay.commands) == ("Finished again.", "", [])
        await idle(rig.game)
        if "new" in found:
            await rig.steve.run("mineclawd undo")
            assert await versions(rig) == EVERY_FILE_OLD
        assert (await rig.game.dir.audit.latest(99))[0].action == "old"
    stored_histories(rig.root)
    assert [*rig.root.rglob(f"*{TEMP_SUFFIX}"), *rig.root.rglob("*.damaged")] == []
    return found
