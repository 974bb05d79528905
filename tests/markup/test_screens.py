import itertools

import pytest

from mineclawd_net.llm.messages import Prompt, Reply, ToolResult
from mineclawd_net.redaction import MASK, Redactor
from mineclawd_net.server import screens
from mineclawd_net.store.asset import Asset, Category
from mineclawd_net.store.session import Session, SessionInfo
from mineclawd_net.store.settings import Settings
from mineclawd_net.wire import payloads
from tests.markup import overlay

AWKWARD = ["word ", "😀", '"\\', "`&6` **b**\n"]


def received(message):
    """The payload after a trip through the wire, which refuses whatever is over its limit."""
    return type(message).parse(message.build()).payload()


def session(*messages):
    return Session("owner", "a1b2", "Rain", updated_at=1_800_000_000_000, messages=list(messages))


def history(active, **more):
    return received(screens.open_sessions([], active, "", [], open_ui=False, **more)).history


def test_the_sessions_screen():
    active = session(
        Prompt("**rain** &6"), Reply(" "), ToolResult("ok", "1", "t"), Reply("*Done*\n\x01usr:x")
    )
    listed = [SessionInfo("a1b2", "§cRain\n", "a1b2-Rain", 5, True), SessionInfo("b§", "", "", 0, False)]
    message = screens.open_sessions(
        listed, active, "雪 fox", ["a§b", "a\tb", "雪 fox"], open_ui=True, streamed="##So##"
    )
    assert received(message) == payloads.Sessions(
        True,
        "a1b2",
        "雪 fox",
        ("雪 fox",),
        (payloads.SessionEntry("a1b2", "\u2e39cRain", "a1b2-Rain", 5, True),),
        (
            payloads.HistoryEntry(False, r"*\*rain*\* \&6"),
            payloads.HistoryEntry(True, "##Done##\nusr:x"),
            payloads.HistoryEntry(True, "##So##"),
        ),
    )


def test_no_session_gives_an_empty_transcript():
    assert history(None) == ()


def test_only_the_latest_entries_are_shown():
    active = session(*(Prompt(f"n{n}.") for n in range(1000)))
    assert [entry.content for entry in history(active)] == [f"n{n}." for n in range(700, 1000)]
    book = screens.open_history_book(active).json
    assert "n700." in book
    assert "n699." not in book


def test_a_thousand_ordinary_sessions_are_all_listed():
    listed = [SessionInfo(f"{n:04x}", "t" * 40, "t" * 45, 1_800_000_000_000, False) for n in range(1000)]
    assert len(received(screens.open_sessions(listed, None, "", [], open_ui=True)).sessions) == 1000


@pytest.mark.parametrize("unit", AWKWARD)
@pytest.mark.parametrize("kind", [Prompt, Reply])
def test_endless_data_still_fits_and_keeps_the_newest(unit, kind):
    active = session(Prompt("first"), kind(unit * 500_000 + " end"), Prompt("last"))
    listed = itertools.repeat(SessionInfo("a1b2", unit * 100, "a1b2-x", 1, False))
    screen = received(screens.open_sessions(listed, active, unit * 999, itertools.repeat("😀"), open_ui=True))
    assert len(screen.sessions) > 500
    cut, last = (overlay.shown(entry.content[-300:]) for entry in screen.history)
    assert screen.history[0].content.startswith("…\n")
    assert cut.endswith(" end")
    assert last == "last"
    pages = received(screens.open_history_book(active)).pages
    assert "last" in pages[-1]["extra"][-1]["text"]


def test_a_long_running_reply_is_cut_between_lines():
    [entry] = history(session(Prompt("go")), streamed="\\&6 line\n" * 99_999)
    assert set(entry.content.splitlines()) == {"…", "\\&6 line"}


def test_a_key_in_an_old_session_is_masked():
    redact = Redactor()
    redact.learn(["sk-abc__123"])
    active = session(Prompt("use sk-abc__123"))
    assert overlay.shown(history(active, redact=redact)[0].content) == f"use {MASK}"
    assert "sk-abc" not in screens.open_history_book(active, redact).json


def test_the_cover_names_the_session():
    cover = received(screens.open_history_book(session())).pages[0]
    assert "a1b2-Rain" in "".join(part["text"] for part in cover["extra"])


def test_the_assets_screen():
    asset = Asset("boss", Category.ENTITIES, "§4Big\tboss\x7f", entity_x=0.0, updated_at=7)
    message = screens.open_assets([asset], session(), "default", ["default"])
    assert "null" not in message.json
    entry = payloads.AssetEntry(
        "boss", "ENTITIES", "\u2e394Big boss", entity_x=0.0, updated_at_epoch_millis=7
    )
    assert received(message) == payloads.Assets(True, "a1b2", "default", ("default",), (entry,))


@pytest.mark.parametrize("unit", AWKWARD)
def test_endless_assets_fit(unit):
    assets = (Asset(f"a{n}", Category.COMMANDS, unit * 99, details=unit * 2000) for n in itertools.count())
    shown = received(screens.open_assets(assets, None, "", [])).assets
    assert [asset.id for asset in shown[:50]] == [f"a{n}" for n in range(50)]


def test_the_config_screen_holds_no_secret():
    settings = Settings(
        provider="vertex-ai",
        endpoint="http://me:secret1@127.0.0.1/v1?key=secret2",
        api_key="secret3" * 5,
        vertex_api_key="secret4",
        model="a§b\n",
        tool_call_limit=3,
    )
    message = screens.open_config(settings, "ops")
    config = received(message)
    assert "secret" not in message.json
    assert message.broadcast_target == "ops"
    assert (config.api_key, config.vertex_api_key, config.tavily_api_key) == (MASK, MASK, "")
    assert (config.provider, config.model, config.tool_call_limit) == ("vertex-ai", "a\u2e39b", 3)
    assert (config.system_prompt, config.dynamic_registry_mode) == ("", "auto")


@pytest.mark.parametrize("unit", AWKWARD)
def test_huge_settings_fit(unit):
    names = "endpoint model summarize_model vertex_endpoint vertex_model vertex_summarize_model system_prompt"
    settings = Settings(**dict.fromkeys(names.split(), unit * 50_000))
    assert received(screens.open_config(settings, "self")).system_prompt.endswith("…")


def test_the_question_screen():
    assert received(screens.open_question("0a", "Which\none?", ["A"])) == payloads.Question(
        "0a", "Which one?", ("A", "Other"), 0
    )
    question = received(screens.open_question("0a", "😀" * 99_999, ["No", "Yes"], other=False))
    assert (question.question, question.options) == ("😀" * 199 + "…", ("No", "Yes"))
