import json
import stat
from pathlib import Path

import json5
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.errors import UsageError, UserError
from mineclawd_net.redaction import MASK
from mineclawd_net.store import json5_edit
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.settings import SETTINGS, Settings, find_setting
from tests.store.samples import DATA, posix_only, put, read

KEY = "sk-not-a-real-key-0123456789"
CLEAN = '{\n  "provider": "VERTEX_AI",\n  "toolCallLimit": 7,\n  "debugMode": true,\n  "model": "é"\n}'


def configured(root, content):
    settings = GameDir(root).settings
    put(settings.path, content)
    return settings


async def set_typed(settings, key, text):
    setting = find_setting(key)
    await settings.set(setting, setting.parse(text))


def test_a_missing_file_is_created_as_strict_json(game):
    stored = read(game.settings.path)
    assert list(stored) == [setting.file_key for setting in SETTINGS]
    assert (stored["provider"], stored["dynamicRegistryMode"]) == ("OPENAI", "AUTO")
    assert game.settings.current() == Settings()


def test_the_mods_file_is_read_and_not_rewritten(modded):
    assert modded.settings.current().chat_model().name == "fixture-large"
    assert modded.settings.path.read_bytes() == (DATA / "gamedir/config/mineclawd.json5").read_bytes()
    assert modded.redact("key sk-fixture-not-a-real-key-a001") == f"key {MASK}"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n}", ",\n}"),
        CLEAN.replace('"', "'"),
        CLEAN.replace("VERTEX_AI", " Vertex-ai "),
        CLEAN.replace("7", '"7"').replace("true", '"On"'),
        CLEAN.replace("7", "7.0"),
        CLEAN.replace('"toolCallLimit"', "tool_call_limit"),
        CLEAN.replace("{", '/* { */ { // a: 1,\n apiKey: null, endpoint: "", other: {a: [1,],},'),
    ],
    ids=range(11),
)
async def test_a_file_as_people_save_it_works_like_a_clean_one(tmp_path, content):
    settings = configured(tmp_path, content)
    expected = {"provider": "vertex-ai", "debug_mode": True, "model": "é"}
    assert settings.current() == Settings(tool_call_limit=7, **expected)
    await set_typed(settings, "tool-call-limit", "8")
    await set_typed(settings, "ask-commands", "/Give, fill")
    assert GameDir(tmp_path).settings.current() == Settings(
        tool_call_limit=8, ask_commands=("give", "fill"), **expected
    )
    assert json5.loads(settings.path.read_text("utf-8"))["toolCallLimit"] == 8


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{\n model: "a",\n toolCallLimit: "many"\n}', "line 3: toolCallLimit must be a whole number"),
        ('{\n provider: "claude"}', "line 2: provider must be openai or vertex-ai"),
        ("{dailyTokenBudget: -1}", "line 1: dailyTokenBudget must be"),
        ('{refuseCommands: ["gamemode creative"]}', "refuseCommands must be a list of single words"),
        (f'{{\n\n apiKey: "{KEY},\n model: "a"}}', "line [34], .* apiKey"),
        ('{\n model: "a"\n debugMode: true}', "line 3, .* after model"),
        ('{\n model: "é"}'.encode("cp1252"), "line 2: this is not UTF-8"),
        ("[]", "between { and }"),
        pytest.param(" " * 300_000, "larger than", id="huge"),
    ],
)
def test_a_broken_file_names_the_place_and_is_left_alone(tmp_path, content, complaint):
    path = configured(tmp_path, content).path
    before = path.read_bytes()
    for _ in range(2):
        with pytest.raises(UsageError, match=f"mineclawd.json5.*{complaint}") as raised, GameDir(tmp_path):
            pass
    assert KEY not in str(raised.value)
    assert path.read_bytes() == before


async def test_hand_edits_apply_and_a_broken_one_keeps_the_last_good_settings(tmp_path):
    settings = configured(tmp_path, '{model: "a"}')
    assert settings.current().model == "a"
    put(settings.path, '{model: "b"}')
    assert settings.current().model == "b"
    for content, problem in (("", "missing or empty"), ('{model: "c"', "line 1")):
        put(settings.path, content)
        assert settings.current().model == "b"
        assert problem in settings.problem
    with pytest.raises(UserError, match="line 1"):
        await set_typed(settings, "model", "d")
    assert settings.path.read_text() == '{model: "c"'
    put(settings.path, '{model: "c", toolCallLimit: 99}')
    assert (settings.current().model, settings.current().tool_call_limit, settings.problem) == ("c", 20, None)


async def test_a_change_keeps_the_rest_of_the_text(tmp_path):
    lines = [
        "// mine",
        "{",
        "\t// model: 'x',",
        "\tmodel: 'a', /* why */",
        "\tnested: {model: 1}, // last",
        "}",
        "",
    ]
    settings = configured(tmp_path, "\r\n".join(lines))
    await set_typed(settings, "model", 'b"\\1')
    await set_typed(settings, "provider", "vertex")
    lines[3] = '\tmodel: "b\\"\\\\1", /* why */'
    lines.insert(5, '\t"provider": "VERTEX_AI"')
    assert settings.path.read_bytes().decode() == "\r\n".join(lines)


async def test_changes_made_at_once_are_all_kept(game):
    async with trio.open_nursery() as nursery:
        for key in ("model", "vertex-model", "system-prompt"):
            nursery.start_soon(set_typed, game.settings, key, "x")
    assert game.settings.current() == Settings(model="x", vertex_model="x", system_prompt="x")


json_values = st.recursive(st.integers() | st.text('a"\\/*{},:\n', max_size=6), lambda inner: st.lists(inner))


@given(st.dictionaries(st.sampled_from("abc"), json_values), json_values, st.sampled_from([None, 2]))
def test_an_edit_changes_one_member_only(document, value, indent):
    edited = json5_edit.with_member(json.dumps(document, indent=indent), "a", json.dumps(value), {"a"})
    assert json.loads(edited) == document | {"a": value}


@posix_only
async def test_the_file_is_private_and_a_link_to_it_is_followed(tmp_path):
    real = put(tmp_path / "elsewhere.json5", "{}")
    real.chmod(0o644)
    (tmp_path / "config").mkdir()
    (tmp_path / "config/mineclawd.json5").symlink_to(real)
    with GameDir(tmp_path) as game:
        assert stat.S_IMODE(real.stat().st_mode) == 0o600
        real.chmod(0o660)
        await set_typed(game.settings, "key", KEY)
    assert (read(real), stat.S_IMODE(real.stat().st_mode)) == ({"apiKey": KEY}, 0o660)


async def test_a_key_from_the_environment_is_used_but_never_written(tmp_path, monkeypatch):
    monkeypatch.setenv("MINECLAWD_API_KEY", KEY)
    with GameDir(tmp_path) as game:
        await set_typed(game.settings, "model", "m")
        assert (game.settings.current().api_key, game.redact(KEY)) == (KEY, MASK)
        assert KEY not in game.settings.path.read_text()
        await set_typed(game.settings, "API_KEY", "sk-another-1")
        assert (game.settings.current().api_key, game.redact("sk-another-1")) == ("sk-another-1", MASK)


@pytest.mark.parametrize(
    ("key", "text", "value", "shown"),
    [
        ("provider", "Google_Vertex_AI", "vertex-ai", "vertex-ai"),
        ("dynamic-registry", "off", "disabled", "disabled"),
        ("debug_mode", "YES", True, "true"),
        ("context-tokens", "32,000", 32000, "32000"),
        ("system-prompt", "Default", "", "<default>"),
        ("key", '""', "", "<empty>"),
        ("key", "short-key", "short-key", MASK),
        ("tavily-key", f" {KEY} ", KEY, MASK + "6789"),
        (
            "endpoint",
            "http://u:hunter22@h.invalid:1/v1",
            "http://u:hunter22@h.invalid:1/v1",
            f"http://u:{MASK}@h.invalid:1/v1",
        ),
        ("refuse-commands", "op /Stop,op", ("op", "stop"), "op, stop"),
    ],
)
def test_typed_values(key, text, value, shown):
    setting = find_setting(key)
    assert (setting.parse(text), setting.show(value)) == (value, shown)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("tool-call-limit", "21"),
        ("tool-call-limit", "1.5"),
        ("debug-mode", "maybe"),
        ("endpoint", "POST https://h.invalid"),
        ("endpoint", "localhost:11434"),
        ("api-key", f"{MASK}6789"),
        ("api-key", f"Bearer {KEY}"),
        ("refuse-commands", '["op"]'),
    ],
)
def test_bad_values_are_refused_without_being_repeated(key, text):
    with pytest.raises(UserError, match=key) as raised:
        find_setting(key).parse(text)
    assert text not in str(raised.value)


def test_every_suggestion_is_accepted_and_no_key_is_shown():
    for setting in SETTINGS:
        for suggestion in setting.suggestions:
            setting.parse(suggestion)
        assert setting.level == 4 or not (setting.secret or "endpoint" in setting.key)
    assert KEY not in repr(Settings(api_key=KEY))


def test_choosing_a_model():
    with pytest.raises(UserError, match="config api-key"):
        Settings().chat_model()
    with pytest.raises(UserError, match="MINECLAWD_VERTEX_API_KEY"):
        Settings(provider="vertex-ai", api_key=KEY).chat_model()
    with pytest.raises(UserError, match="config model"):
        Settings(api_key=KEY, model="").chat_model()

    local = Settings(endpoint="http://h.invalid/v1/", model="qwen", request_timeout_seconds=5)
    assert (local.chat_model().endpoint, local.chat_model().timeout_s) == ("http://h.invalid/v1", 5)
    assert local.summary_model() == local.chat_model()
    assert Settings(api_key=KEY, model="m", summarize_model="s").summary_model().name == "s"
    assert Settings(api_key=KEY, model="m", summarize_model="").summary_model().name == "m"


def manual_row(setting):
    keys = ", ".join(f"`{key}`" for key in (setting.key, *setting.aliases))
    default = f"`{setting.show(setting.default)}`" if setting.default not in ("", ()) else "empty"
    cells = [f"`{setting.file_key}`", keys, setting.kind.description, default, setting.level, setting.help]
    return f"| {' | '.join(map(str, cells))} |"


def test_the_manual_lists_every_setting():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8")
    assert "\n".join(map(manual_row, SETTINGS)) + "\n\n" in page
