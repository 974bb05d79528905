"""Recording a server, and replaying it."""

import base64
import json
import os
import shutil
import socket

import msgspec
import pytest

from mineclawd_net.cli.main import main
from mineclawd_net.practice.model import say
from mineclawd_net.server import question
from mineclawd_net.wire.channels import Event, StreamEvent
from tests.capture.pcaps import TALK, Tcp, pcap
from tests.capture.scenarios import DATA, SAVED, SCENARIOS, record, recording, records_in
from tests.support.rig import linked

STALE = "If the change is meant, run: python -m tests.capture.scenarios"


def lines_of(path):
    """With a line for each frame, so that a test can change one."""
    header, *rest = path.read_bytes().splitlines(keepends=True)
    lines = [header]
    for line in rest:
        is_write = json.loads(line)["type"] == "frames"
        lines += map(msgspec.json.encode, records_in(header + line)) if is_write else [line]
    return [json.loads(line) for line in lines]


@pytest.fixture
def replay(tmp_path, capsys):
    def run(capture, *options):
        if isinstance(capture, list):
            capture = "".join(json.dumps(line) + "\n" for line in capture).encode()
        if isinstance(capture, bytes):
            (tmp_path / "changed").write_bytes(capture)
            capture = tmp_path / "changed"
        capsys.readouterr()
        return main(["replay", str(capture), *options]), "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def wishes(tmp_path_factory):
    return record(SCENARIOS["wishes"], tmp_path_factory.mktemp("wishes") / "capture")


def changed(lines, kind, key, old, new):
    """With bytes replaced in the first record of that type that has them."""
    for line in lines:
        if line["type"] == kind and old in (data := base64.b64decode(line.get(key) or "")):
            line[key] = base64.b64encode(data.replace(old, new)).decode()
            return lines
    raise AssertionError(f"no {kind} holds {old}")


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_fresh_recording_replays_with_the_same_requests(replay, tmp_path, name):
    code, said = replay(record(SCENARIOS[name], tmp_path / "capture"), "--requests")
    assert code == 0 and said.startswith("The replay matches"), said


@pytest.mark.parametrize("name", ["wishes", "reconnect", "workshop", "rcon"])
def test_a_saved_capture_still_replays(replay, decode, name):
    code, said = replay(SAVED / f"{name}.jsonl")
    assert code == 0, f"{said}\n{STALE}"
    assert decode((SAVED / f"{name}.jsonl").read_bytes(), "--flagged") == []


def test_a_changed_answer_is_found_and_its_field_shown(replay, wishes):
    code, said = replay(changed(lines_of(wishes), "chunk", "data", b"time set day", b"time set noon"))
    assert code == 1
    assert "(link 1, Steve): mineclawd:agent_stream_event, field text." in said
    assert "set day" in said.splitlines()[1] and "set noon" in said.splitlines()[2]


def test_a_server_that_waits_longer_is_found(replay, wishes, monkeypatch):
    monkeypatch.setattr(question, "ANSWER_WITHIN_S", 100)
    code, said = replay(wishes)
    assert code == 1 and "The replay differs" in said


def test_a_frame_more_or_less_is_found(replay, wishes):
    lines = lines_of(wishes)
    code, said = replay([line for line in lines if line.get("channel") != "mineclawd:open_config"])
    assert code == 1 and "replayed: mineclawd:open_config" in said
    last = [line for line in lines if line.get("channel") == "bridge:receipt"][-1]
    code, said = replay([*lines, last])
    assert code == 1 and "recorded: bridge:receipt" in said and "replayed: nothing" in said


def test_what_the_model_is_sent_counts_only_on_request(replay, wishes):
    lines = changed(lines_of(wishes), "request", "body", b"make it daytime", b"make it evening")
    assert replay(lines)[0] == 0
    code, said = replay(lines, "--requests")
    assert code == 1 and "field body.messages[1].content" in said


def test_how_deltas_were_merged_does_not_count(replay, wishes):
    lines = []
    for line in lines_of(wishes):
        if line.get("channel") == StreamEvent.channel:
            event = StreamEvent.parse(base64.b64decode(line["body"]))
            if event.event == Event.DELTA:
                bodies = (StreamEvent(event.request_id, Event.DELTA, each).build() for each in event.text)
                lines += [line | {"body": base64.b64encode(body).decode()} for body in bodies]
                continue
        lines.append(line)
    assert len(lines) > len(lines_of(wishes))
    assert replay(lines)[0] == 0


@pytest.mark.parametrize("share", [0.15, 0.5, 0.65, 0.8])
def test_a_capture_cut_off_by_a_crash_decodes_and_replays(replay, decode, wishes, share):
    content = wishes.read_bytes()
    content = content[: int(len(content) * share)].rstrip(b"}\n")
    code, said = replay(content)
    assert code == 0 and "cut off" in said, said
    assert "CUT: line" in decode.text(content)


def test_a_replay_dials_only_its_own_server_and_uses_no_key_of_this_user(replay, monkeypatch):
    dialled, connect = [], socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: (dialled.append(to), connect(self, to))[1])
    monkeypatch.setenv("MINECLAWD_TAVILY_API_KEY", "tvly-own-0123456789")
    for name in ("wishes", "workshop", "rcon"):
        dialled.clear()
        assert replay(SAVED / f"{name}.jsonl")[0] == 0, STALE
        assert [host for host, _ in dialled] == ["127.0.0.1"]
    assert os.environ["MINECLAWD_TAVILY_API_KEY"] == "tvly-own-0123456789"


@pytest.mark.parametrize("edit", [0, 1])
@pytest.mark.parametrize("path", ["../../escaped", "config/../../../escaped", "{tmp}/escaped", "", "a\0b"])
def test_no_path_in_a_capture_leaves_the_scratch_folder(replay, wishes, tmp_path, monkeypatch, path, edit):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    file = {
        "type": "file",
        "t": 0.1,
        "folder": 0,
        "path": path.format(tmp=tmp_path),
        "data": "",
        "edit": edit,
    }
    code, said = replay([*lines_of(wishes), file])
    assert code == 2 and "outside its gameDir" in said
    assert [each.name for each in tmp_path.iterdir()] == ["changed"]


def test_a_world_outside_the_scratch_folder_is_not_swept(replay, wishes, tmp_path):
    (victim := tmp_path / "data" / "a.mineclawd-tmp").parent.mkdir()
    victim.touch()
    data = base64.b64encode(f"level-name={tmp_path.as_posix()}".encode()).decode()
    replay(
        [*lines_of(wishes), {"type": "file", "t": 0, "folder": 0, "path": "server.properties", "data": data}]
    )
    assert victim.exists()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pcap(Tcp().whole(TALK)), "--to-relay"),
        (b"hello", "not a capture"),
        (b'{"type":"mineclawd-capture","version":1}\n', "before its server had started"),
        (b'{"type":"mineclawd-capture","version":1}\n{"type":"frame"}\n', "Line 2"),
    ],
)
def test_what_cannot_be_replayed_is_refused(replay, content, words):
    code, said = replay(content)
    assert code == 2 and words in said


def test_a_capture_as_an_editor_saves_it_and_with_later_records_replays(replay, wishes):
    content = wishes.read_bytes() + b'\n{"type":"invented later"}\n'
    assert replay(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))[0] == 0


def test_only_the_sessions_that_were_read_are_copied_and_the_history_only_once(replay, tmp_path):
    async def scenario(root, capture):
        folder = root / "mineclawd" / "sessions" / "Server"
        shutil.copytree(DATA / "gamedir" / folder.relative_to(root), folder, copy_function=shutil.copyfile)
        for number in range(100):
            text = (folder / "beef.json").read_text("utf-8").replace("beef", f"{number:04}")
            (folder / f"{number:04}.json").write_text(text, "utf-8")
        for path in (tmp_path / "makes the index", capture):
            async with recording(root, path, lambda _: say("word " * 2000)), linked(root) as relay:
                assert (await relay.console.run("mineclawd sessions")).accepted
                for _ in range(4 if path == capture else 0):
                    relay.console.type("mclawd go on")
                    await relay.console.until_said("has finished")

    lines = lines_of(record(scenario, tmp_path / "capture"))
    copied = {line["path"].rpartition("/")[2] for line in lines if line["type"] == "file" and "data" in line}
    assert copied == {"mineclawd.json5", ".index", "active.json", "beef.json", "default.md"}
    *_, last = (line for line in lines if line["type"] == "request")
    assert len(last["body"]) < 15_000 and last["head"] > 20_000
    assert replay(tmp_path / "capture", "--requests")[0] == 0
