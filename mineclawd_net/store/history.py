"""The two histories of the mod's session file, to and from our one message model.

Each message remembers its text in the file. A save therefore encodes only what is new, and whatever an
entry holds that we do not understand is written back untouched.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from mineclawd_net.llm.messages import ERROR_PREFIX, Echo, Message, Prompt, Reply, ToolCall, ToolResult
from mineclawd_net.store.files import mod_json
from mineclawd_net.store.settings import Provider

INTERRUPTED = f"{ERROR_PREFIX}This call was interrupted. Whether it took effect is unknown."
# The mod takes Vertex's first turn for the system prompt only if it holds one of these.
SYSTEM_MARKERS = ("you are mineclawd", "tool overview:", "persona context:")

Entry = dict[str, Any]

_OPENAI = "stored_openai"
_VERTEX = "stored_vertex"
_VERTEX_PART = "stored_vertex_part"


class History:
    """Reads one history, mending it on the way so that every call has exactly one result."""

    def __init__(self, provider: Provider, entries: Sequence[Raw]) -> None:
        self.provider = provider
        self.entries = [bytes(raw) for raw in entries]
        self.system_prompt = ""
        self.system_entry: Entry = {}
        self.messages: list[Message] = []
        self.repaired = False
        # The last reply's calls, each with the name that its result goes by in the file, and the results.
        self._calls: list[tuple[str, ToolCall]] = []
        self._results: dict[str, ToolResult] = {}
        read = self._read_openai if provider == "openai" else self._read_vertex
        for raw in self.entries:
            entry = msgspec.json.decode(raw)
            if isinstance(entry, dict):
                read(entry, raw)
        self._close_round()

    def _read_openai(self, entry: Entry, raw: bytes) -> None:
        content = entry.get("content")
        text = _text_of(_objects(content), "\n") if isinstance(content, list) else _string(content)
        match entry.get("role"):
            case "system" if not self.messages and not self.system_entry:
                self.system_prompt, self.system_entry = text, entry
            case "user":
                self._add(Prompt(text), _OPENAI, raw)
            case "assistant":
                stored = _objects(entry.get("toolCalls"))
                calls = self._make_calls(stored)
                names = [_string(call.get("id")) or "unknown" for call in stored]
                if names != [call.id for call in calls]:
                    self.repaired = True
                    named = [old | {"id": new.id} for old, new in zip(stored, calls, strict=True)]
                    raw = _indented(entry | {"toolCalls": named})
                self._add(Reply(text, calls, _echo(entry.get("echo"))), _OPENAI, raw)
                self._calls = list(zip(names, calls, strict=True))
            case "tool":
                name = _string(entry.get("toolCallId")) or "unknown"
                if result := self._answer(self._open_calls(name), text):
                    same = name == result.call_id
                    vars(result)[_OPENAI] = raw if same else _indented(entry | {"toolCallId": result.call_id})
            case _:
                self.repaired = True

    def _read_vertex(self, entry: Entry, raw: bytes) -> None:
        parts = _objects(entry.get("parts"))
        if entry.get("role") == "model":
            self._read_vertex_reply(entry, parts, raw)
            return
        responses = [part for part in parts if isinstance(part.get("functionResponse"), dict)]
        results = [result for part in responses if (result := self._read_vertex_result(part, entry))]
        others = [part for part in parts if not isinstance(part.get("functionResponse"), dict)]
        text = _text_of(others, "\n")
        if not others:
            if results and len(results) == len(parts):
                vars(results[0])[_VERTEX] = ([result.call_id for result in results], raw)
        elif not self.messages and not self.system_entry and _is_marked(text):
            self.system_prompt, self.system_entry = text, entry
        else:
            self._add(Prompt(text), _VERTEX, _indented(entry | {"parts": others}) if responses else raw)

    def _read_vertex_reply(self, entry: Entry, parts: list[Entry], raw: bytes) -> None:
        asked = _objects([part.get("functionCall") for part in parts])
        ours = _objects(entry.get("calls"))
        ours = ours if len(ours) == len(asked) else [{}] * len(asked)
        calls = self._make_calls(
            [call | {"arguments": call.get("args")} | added for call, added in zip(asked, ours, strict=True)]
        )
        echo = _echo(entry.get("echo"))
        if not entry.get("converted"):
            echo = Echo(echo.origin, parts, echo.fields) if echo else Echo("", parts)
        text = _string(entry.get("text", _text_of(parts, "")))
        self._add(Reply(text, calls, echo), _VERTEX, raw)
        self._calls = [(call.name, call) for call in calls]

    def _read_vertex_result(self, part: Entry, entry: Entry) -> ToolResult | None:
        answer = part["functionResponse"]
        response = answer.get("response")
        text = _string(response.get("result", response) if isinstance(response, dict) else response)
        calls = self._open_calls(_string(answer.get("name")))
        calls = [call for call in calls if call.id == answer.get("id")] or calls or self._open_calls(None)
        if result := self._answer(calls, text):
            vars(result)[_VERTEX_PART] = (part, entry)
        return result

    def _make_calls(self, stored: list[Entry]) -> tuple[ToolCall, ...]:
        calls: dict[str, ToolCall] = {}
        for call in stored:
            call_id = _string(call.get("id"))
            if not call_id.strip() or call_id in calls:
                call_id = f"call_{self.provider[0]}{len(self.messages) + len(self._calls)}_{len(calls)}"
            name = _string(call.get("name")) or "unknown"
            arguments = _object_text(_string(call.get("arguments")))
            fields = call.get("fields")
            calls[call_id] = ToolCall(call_id, name, arguments, fields if isinstance(fields, dict) else None)
        return tuple(calls.values())

    def _open_calls(self, name: str | None) -> list[ToolCall]:
        return [call for key, call in self._calls if call.id not in self._results and name in (key, None)]

    def _answer(self, calls: list[ToolCall], text: str) -> ToolResult | None:
        if not calls:
            self.repaired = True
            return None
        result = self._results[calls[0].id] = ToolResult(text, calls[0].id, calls[0].name)
        return result

    def _add(self, message: Prompt | Reply, form: str, raw: bytes) -> None:
        self._close_round()
        vars(message)[form] = raw
        self.messages.append(message)

    def _close_round(self) -> None:
        self.repaired |= len(self._results) < len(self._calls)
        for _, call in self._calls:
            self.messages.append(self._results.get(call.id) or ToolResult(INTERRUPTED, call.id, call.name))
        self._calls, self._results = [], {}


def share_entries(messages: list[Message], others: list[Message]) -> None:
    """While two histories agree, let each message remember its entry in the other one too."""
    for message, other in zip(messages, others, strict=False):
        if _substance(message) != _substance(other):
            return
        vars(message).update(vars(other) | vars(message))


def _substance(message: Message) -> tuple[object, ...]:
    if isinstance(message, Reply):
        return Reply, message.text, [call.id for call in message.calls]
    return type(message), *msgspec.structs.astuple(message)


def encode(provider: Provider, system_prompt: str, old_system: Entry, messages: list[Message]) -> list[bytes]:
    """The entries of a history, each indented for its place in the file."""
    if not messages and not system_prompt:
        return []
    if provider == "openai":
        system = old_system | {"role": "system", "content": system_prompt or "You are MineClawd."}
        return [_indented(system), *[each.__dict__.get(_OPENAI) or _openai_entry(each) for each in messages]]
    marked = system_prompt if _is_marked(system_prompt) else f"You are MineClawd.\n\n{system_prompt}"
    first_part = next(iter(_objects(old_system.get("parts"))), {})
    system = old_system | {"role": "user", "parts": [first_part | {"text": marked}]}
    return [_indented(system), *_vertex_entries(messages)]


def _openai_entry(message: Message) -> bytes:
    entry: Entry = {"role": "user", "content": message.text}
    if isinstance(message, ToolResult):
        entry |= {"role": "tool", "toolCallId": message.call_id}
    elif isinstance(message, Reply):
        calls = [_present(msgspec.structs.asdict(call)) for call in message.calls]
        echo = message.echo and _present(msgspec.structs.asdict(message.echo))
        entry |= _present({"role": "assistant", "toolCalls": calls or None, "echo": echo})
    raw = vars(message)[_OPENAI] = _indented(entry)
    return raw


def _vertex_entries(messages: list[Message]) -> Iterator[bytes]:
    results: list[ToolResult] = []
    for message in messages:
        if isinstance(message, ToolResult):
            results.append(message)
            continue
        if results:
            yield _vertex_results(results)
            results = []
        yield vars(message).get(_VERTEX) or _vertex_entry(message)
    if results:
        yield _vertex_results(results)


def _vertex_entry(message: Prompt | Reply) -> bytes:
    entry = (
        _vertex_reply(message)
        if isinstance(message, Reply)
        else {"role": "user", "parts": [{"text": message.text}]}
    )
    raw = vars(message)[_VERTEX] = _indented(entry)
    return raw


def _vertex_reply(reply: Reply) -> Entry:
    # The mod sends parts to Vertex as they are, so what we add stands beside them.
    parts = reply.echo.parts if reply.echo else None
    entry: Entry = {"role": "model", "parts": parts}
    if not parts or sum("functionCall" in part for part in parts) != len(reply.calls):
        parts = [{"text": reply.text}] if reply.text or not reply.calls else []
        for call in reply.calls:
            arguments = msgspec.json.decode(_object_text(call.arguments))
            parts.append({"functionCall": {"name": call.name, "args": arguments}})
        entry |= {"parts": parts, "converted": True}
    return entry | _present(
        {
            "text": None if reply.text == _text_of(parts, "") else reply.text,
            "calls": [_present({"id": call.id, "fields": call.fields}) for call in reply.calls] or None,
            "echo": reply.echo and _present({"origin": reply.echo.origin, "fields": reply.echo.fields}),
        }
    )


def _vertex_results(results: list[ToolResult]) -> bytes:
    """A round's results share one entry, which the first of them remembers."""
    ids = [result.call_id for result in results]
    remembered: tuple[list[str], bytes] | None = vars(results[0]).get(_VERTEX)
    if remembered and remembered[0] == ids:
        return remembered[1]
    entry: Entry = {"role": "user"}
    parts = []
    for result in results:
        response = {"result": result.text, "is_error": result.text.startswith(ERROR_PREFIX.strip())}
        new_part = {"functionResponse": {"name": result.name, "response": response}}
        part, old_entry = vars(result).get(_VERTEX_PART, (new_part, {}))
        parts.append(part)
        entry |= old_entry
    raw = _indented(entry | {"parts": parts})
    vars(results[0])[_VERTEX] = (ids, raw)
    return raw


def _indented(entry: Entry) -> bytes:
    return mod_json(entry).replace(b"\n", b"\n    ")


def _present(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if value is not None}


def _objects(value: object) -> list[Entry]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _string(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _text_of(parts: list[Entry], separator: str) -> str:
    return separator.join(
        _string(part["text"]) for part in parts if "text" in part and not part.get("thought")
    )


def _object_text(arguments: str) -> str:
    """Providers refuse a history in which the arguments of a call are not a JSON object."""
    try:
        msgspec.json.decode(arguments, type=dict)
    except msgspec.DecodeError, UnicodeEncodeError:
        return mod_json({"unparsed": arguments}).decode() if arguments.strip() else "{}"
    return arguments


def _echo(stored: object) -> Echo | None:
    try:
        return None if stored is None else msgspec.convert(stored, Echo)
    except msgspec.ValidationError:
        return None


def _is_marked(text: str) -> bool:
    lowered = text.lower()
    return any(marker in lowered for marker in SYSTEM_MARKERS)
