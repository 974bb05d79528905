import gc
import re
import shutil
import weakref

import pytest
import trio

from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import Prompt, Reply
from mineclawd_net.store import files
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.session import clean_title, slug
from mineclawd_net.store.sessions import MAX_IDLE_SESSIONS
from tests.store.samples import DATA, EXPECTED, PIP, put, read, session_path, texts


@pytest.mark.parametrize("owner", EXPECTED["gamedir"])
async def test_the_mods_gamedir_opens_as_the_mod_reads_it(tmp_path, owner):
    # Not entered, which would add yuki.md: the mod's classes read the sample without it.
    modded = GameDir(shutil.copytree(DATA / "gamedir", tmp_path / "game"))
    expected = EXPECTED["gamedir"][owner]
    listing = await modded.sessions.list(owner)
    assert [(each.id, each.title, each.token, each.updated_at) for each in listing] == [
        (each["id"], each["title"], each["token"], each["updatedAt"]) for each in expected["sessions"]
    ]
    assert [each.id for each in listing if each.active] == [expected["active"]]
    assert (await modded.sessions.active(owner)).id == expected["active"]
    assert modded.souls.active(owner).name == expected["soul"]
    assert modded.players.broadcast_target(owner) == expected["broadcast"]
    assert modded.notices == []


@pytest.mark.parametrize("case", EXPECTED["titles"])
def test_titles_and_slugs_are_the_mods(case):
    assert clean_title(case["input"]) == case["title"]
    assert slug(case["title"]) == case["slug"]


async def test_a_new_session_is_saved_and_active(game):
    assert await game.sessions.active("Server") is None
    session = await game.sessions.create("Server")
    assert re.fullmatch("[0-9a-f]{4}-New-Session", session.token)
    assert session_path(game, "Server", session.id).read_text() == (
        f'{{\n  "id": "{session.id}",\n  "title": "New Session",\n  "titleSlug": "New-Session",\n'
        f'  "createdAt": {session.created_at},\n  "updatedAt": {session.created_at},\n'
        '  "titleGenerated": false,\n  "openAiHistory": [],\n  "vertexHistory": []\n}'
    )
    assert read(session_path(game, "Server", "active")) == {"activeSessionId": session.id}


@pytest.mark.parametrize(
    ("reference", "found"),
    [(" C0DE ", True), ("c0de-anything", True), ("c0d", False), ("c0dex", False), ("", False)]
    + [(other, False) for other in ("beef", "../Server/beef", "active", "\0", "x" * 5000)],
    ids=lambda value: ascii(value)[:20],
)
async def test_references(modded, reference, found):
    session = await modded.sessions.find(PIP, reference)
    assert (session and session.id) == ("c0de" if found else None)


async def test_activating_leaves_the_update_time(modded):
    await modded.sessions.activate(await modded.sessions.find(PIP, "c0de"))
    session = await GameDir(modded.root).sessions.active(PIP)
    assert (session.id, session.updated_at) == ("c0de", 1771600042000)


@pytest.mark.parametrize("pointer", ["{", "{}", '{"activeSessionId": "../Server/beef"}', "[]"])
async def test_a_bad_pointer_adopts_the_newest(modded, pointer):
    path = put(session_path(modded, PIP, "active"), pointer)
    assert (await modded.sessions.active(PIP)).id == "0042"
    assert read(path) == {"activeSessionId": "0042"}


async def test_removal_hands_over_and_a_late_save_revives_nothing(modded):
    session = await modded.sessions.active(PIP)
    await modded.sessions.remove(session)
    await modded.sessions.save(session)
    await modded.sessions.remove(session)
    with pytest.raises(UserError, match="removed"):
        await modded.sessions.activate(session)
    assert [each.id for each in await modded.sessions.list(PIP)] == ["0042", "c0de"]
    assert read(session_path(modded, PIP, "active")) == {"activeSessionId": "0042"}

    await modded.sessions.remove(await modded.sessions.active("Server"))
    assert not session_path(modded, "Server", "active").exists()


async def test_holders_share_one_object(modded):
    got = []

    async def fetch():
        got.append(await modded.sessions.find(PIP, "1a2b"))

    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(fetch)
    put(session_path(modded, PIP, "1a2b"), {"title": "Changed outside"})
    got.append(await modded.sessions.active(PIP))
    assert len({id(session) for session in got}) == 1


async def test_idle_sessions_do_not_pile_up(game):
    references = []
    for _ in range(3 * MAX_IDLE_SESSIONS):
        session = await game.sessions.create("a")
        session.messages += [Prompt("hi"), Reply("hello")]
        await game.sessions.save(session)
        references.append(weakref.ref(session))
    gc.collect()
    assert sum(reference() is not None for reference in references) == MAX_IDLE_SESSIONS


async def test_an_idle_session_follows_an_outside_change(modded):
    await modded.sessions.active(PIP)
    put(session_path(modded, PIP, "1a2b"), {"title": "Changed outside"})
    assert (await modded.sessions.active(PIP)).title == "Changed outside"


async def test_saves_land_in_order_even_when_cancelled(game):
    session = await game.sessions.create("a")

    async def add(number):
        session.messages.append(Prompt(str(number)))
        await game.sessions.save(session)

    async with trio.open_nursery() as nursery:
        nursery.cancel_scope.cancel()
        for number in range(10):
            nursery.start_soon(add, number)
    assert sorted(texts((await GameDir(game.root).sessions.active("a")).messages)) == list("0123456789")


async def test_a_listing_reads_only_what_changed_even_after_a_restart(game, monkeypatch):
    for number in range(50):
        put(session_path(game, "a", f"{number:04}"), {"title": f"T{number}", "updatedAt": number})
    await game.sessions.list("a")
    put(session_path(game, "a", "0007"), {"title": "Edited", "updatedAt": 99})
    session_path(game, "a", "0008").unlink()

    opened = []
    read_bytes = files.read_bytes
    monkeypatch.setattr(files, "read_bytes", lambda path: opened.append(path.name) or read_bytes(path))
    listing = await GameDir(game.root).sessions.list("a")
    assert (len(listing), listing[0].title) == (49, "Edited")
    assert sorted(opened) == [".index", "0007.json", "active.json"]

    put(game.home / "sessions/a/.index", b"\xff{")
    assert await game.sessions.list("a") == listing


async def test_a_damaged_session_is_set_aside_and_reported(modded):
    path = session_path(modded, PIP, "1a2b")
    for torn, name in ((b'{"id": "1a', "1a2b.json.damaged"), (b"", "1a2b.json.damaged-2")):
        put(path, torn)
        assert await modded.sessions.find(PIP, "1a2b") is None
        assert name in modded.notices.pop()
    assert path.with_name("1a2b.json.damaged").read_bytes() == b'{"id": "1a'
    assert (await modded.sessions.active(PIP)).id == "0042"
    assert modded.notices == []


async def test_the_nested_layout_stays_where_it_is(game):
    content = [{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    folder = game.home / "sessions/a/ab12"
    path = put(folder / "conversation.json", {"openAiHistory": [{"role": "user", "content": content}]})
    notes = put(folder / "workspace/notes.txt", "mine")
    session = await game.sessions.active("a")
    assert (session.id, texts(session.messages)) == ("ab12", ["look"])

    await game.sessions.save(session)
    assert read(path)["openAiHistory"][1]["content"] == content
    await game.sessions.remove(session)
    assert await game.sessions.list("a") == []
    assert notes.exists()


async def test_ids_inside_files_never_become_paths(game):
    put(session_path(game, "a", "evil"), {"id": "../../../escaped"})
    put(session_path(game, "a", "renamed"), {"id": " AB12 "})
    put(session_path(game, "a", "cafe"), {"id": "cafe", "title": "Original"})
    put(session_path(game, "a", "cafe-copy"), {"id": "cafe", "title": "Copy"})
    before = set(game.root.parent.rglob("*.json"))
    ids = sorted(each.id for each in await game.sessions.list("a"))
    assert ids == ["ab12", "cafe", "cafe-copy", "evil"]
    for session_id in ids:
        session = await game.sessions.find("a", session_id)
        assert session.id == session_id
        await game.sessions.save(session)
    assert set(game.root.parent.rglob("*.json")) == before


async def test_odd_owners_get_folders_of_their_own(game):
    owners = ["..", ".", "../x", "NUL", "com1.txt", "服务器", "控制台", "x" * 400, "x" * 401]
    for owner in owners:
        await game.sessions.create(owner)
    assert len(list(game.home.glob("sessions/*/active.json"))) == len(owners)
    assert len(list(game.root.parent.rglob("active.json"))) == len(owners)
