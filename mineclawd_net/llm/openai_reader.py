"""Assembles a turn from the events of an OpenAI-compatible service, in all their dialects."""

from typing import Any

import msgspec
from msgspec import Struct

from mineclawd_net.llm import jsontext
from mineclawd_net.llm.diagnosis import Fault, complaint
from mineclawd_net.llm.errors import Failure
from mineclawd_net.llm.messages import Echo, ToolCall, Usage
from mineclawd_net.llm.provider import ReplyReader

_LENGTH = {"length", "max_tokens", "model_length"}
_BLOCKED = {"content_filter", "safety", "recitation", "prohibited_content", "sensitive", "refusal"}
_FAILED = {"error", "abort", "network_error", "insufficient_system_resource", "malformed_function_call"}


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _Fragment(Struct):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(Struct, gc=False):
    content: str | list[Any] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    tool_calls: list[_Fragment] | None = None
    function_call: _Function | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    usage: dict[str, Any] | None = None
    error: Any = None


class _Groq(Struct):
    usage: dict[str, Any] | None = None
    error: Any = None


class _Event(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: dict[str, Any] | None = None
    x_groq: _Groq | None = None
    error: Any = None
    message: Any = None
    """An error that has no wrapping."""
    code: Any = None


_DECODER = msgspec.json.Decoder(_Event)


class _Call(Struct):
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = []
    extra_content: Any = None


class OpenAiReader(ReplyReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._calls: list[_Call] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[tuple[dict[str, Any], list[str]]] = []

    def _read(self, payload: bytes) -> None:
        event = jsontext.decode(payload, _DECODER)
        if event.error:
            raise complaint(event.error)
        if event.choices:
            choice = event.choices[0]
            self._answered = True
            if choice.error:
                raise complaint(choice.error)
            if choice.delta is not None:
                self._read_delta(choice.delta)
            elif choice.message is not None and not self.generated:
                self._read_whole(choice.message)
            # A reason that forbids running the calls stands, whatever follows it.
            if choice.finish_reason and self.finish_reason not in _LENGTH | _BLOCKED | _FAILED:
                self.finish_reason = choice.finish_reason.lower()
            if choice.usage:
                self._counts.update(choice.usage)
        elif isinstance(event.message, str) and event.message:
            raise complaint({"message": event.message, "code": event.code})
        if event.usage:
            self._counts.update(event.usage)
        if event.x_groq is not None:
            if event.x_groq.error:
                raise complaint(event.x_groq.error)
            self._counts.update(event.x_groq.usage or {})

    def _read_whole(self, message: _Delta) -> None:
        for index, call in enumerate(message.tool_calls or ()):
            call.index = index
        self._read_delta(message)
        self.finish_reason = "stop"

    def _read_delta(self, delta: _Delta) -> None:
        if text := delta.content or delta.refusal:
            if not isinstance(text, str):
                text = self._text_of_parts(text)
            self._pieces.append(text)
            self.generated += len(text)
        if delta.reasoning_content is not None:
            self._read_reasoning("reasoning_content", delta.reasoning_content)
        if isinstance(delta.reasoning, str):
            self._read_reasoning("reasoning", delta.reasoning)
        if delta.reasoning_details:
            for detail in delta.reasoning_details:
                self._read_detail(detail)
        if delta.tool_calls:
            for fragment in delta.tool_calls:
                self._read_fragment(fragment)
        elif delta.function_call is not None:
            self._read_fragment(_Fragment(index=0, function=delta.function_call))

    def _text_of_parts(self, parts: list[Any]) -> str:
        texts = []
        for part in parts:
            if isinstance(part, dict) and part.get("type", "text") in ("text", "output_text"):
                part = part.get("text") or ""
            if isinstance(part, str):
                texts.append(part)
            else:
                self.generated += len(str(part))
        return "".join(texts)

    def _read_reasoning(self, key: str, text: str) -> None:
        pieces = self._reasoning.setdefault(key, [])
        if text:
            pieces.append(text)
            self.generated += len(text)

    def _read_detail(self, detail: dict[str, Any]) -> None:
        """OpenRouter wants neighbouring pieces of text as one item, with the signature that ends them."""
        text = str(detail.get("text") or "")
        last, texts = self._details[-1] if self._details else ({}, [])
        if detail.get("type") == last.get("type") == "reasoning.text" and not last.get("signature"):
            last.update({key: value for key, value in detail.items() if value})
            texts.append(text)
            # The same text usually comes as `reasoning` too, and is counted there.
            self.generated += 0 if self._reasoning.get("reasoning") else len(text)
        else:
            self._details.append((detail, [text]))
            self.generated += len(str(text or detail.get("summary") or detail))

    def _read_fragment(self, fragment: _Fragment) -> None:
        function = fragment.function or _Function()
        call_id = "" if fragment.id in (None, "null") else str(fragment.id)
        name, arguments = function.name or "", function.arguments
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else jsontext.encode(arguments).decode()
        call = self._continued_call(fragment.index, call_id, name, arguments)
        if call is None:
            if not (call_id or name or arguments):
                return
            self._check_room_for_call(len(self._calls))
            call = _Call(fragment.index, call_id)
            self._calls.append(call)
        call.id = call.id or call_id
        if name and name != call.name:
            call.name = name if name.startswith(call.name) else call.name + name
            self.generated += len(name)
        if arguments:
            # Some gateways open with an empty object, or close by repeating the whole.
            if (call.arguments == ["{}"] and arguments.startswith("{")) or (
                name and _repeats(call, arguments)
            ):
                call.arguments.clear()
            call.arguments.append(arguments)
            self.generated += len(arguments)
        call.extra_content = fragment.extra_content or call.extra_content

    def _continued_call(self, index: int | None, call_id: str, name: str, arguments: str) -> _Call | None:
        """The call that a fragment adds to, or None if it begins one."""
        in_place = [call for call in self._calls if index is None or call.index == index]
        if not in_place:
            # Some servers count fragments, not calls.
            return (
                self._calls[-1] if self._calls and not name and call_id in ("", self._calls[-1].id) else None
            )
        call = next((call for call in reversed(in_place) if call_id and call.id == call_id), in_place[-1])
        if call_id and call.id and call_id != call.id:
            # Some servers put a fresh id on every fragment, but those do not name the tool again.
            return call if call.name and not name and arguments and not _is_whole(call) else None
        if not (name and call.name):
            return call
        if index is None and not call_id:
            return None
        # Some servers give every call the same id and index, or none.
        if name == call.name and (call.arguments == ["{}"] or _repeats(call, arguments)):
            return call
        return None if arguments.startswith("{") and _is_whole(call) else call

    def _reported_usage(self) -> Usage:
        read = self._count("prompt_tokens")
        # Some services count reasoning in the total only.
        return Usage(read, max(self._count("completion_tokens"), read and self._count("total_tokens") - read))

    def _judge_finish(self) -> bool:
        if self.finish_reason in _BLOCKED:
            raise Fault(Failure.BLOCKED, self.finish_reason)
        if self.finish_reason in _FAILED:
            raise Fault(Failure.BROKEN_STREAM, f"it ended with {self.finish_reason}", transient=True)
        return self.finish_reason in _LENGTH

    def _calls_and_echo(self) -> tuple[list[ToolCall], Echo | None]:
        calls = [
            ToolCall(
                jsontext.mended(call.id),
                jsontext.mended(call.name),
                jsontext.mended("".join(call.arguments)).strip() or "{}",
                {"extra_content": jsontext.mended_copy(call.extra_content)} if call.extra_content else None,
            )
            for call in self._calls
        ]
        if not all(call.name for call in calls):
            raise Fault(Failure.BROKEN_STREAM, "a tool call had no name", transient=True)
        fields: dict[str, Any] = {key: "".join(pieces) for key, pieces in self._reasoning.items()}
        if self._details:
            fields["reasoning_details"] = [
                {**detail, "text": "".join(texts)} if "text" in detail else detail
                for detail, texts in self._details
            ]
        if fields or any(call.fields for call in calls):
            return calls, Echo(self._origin, fields=jsontext.mended_copy(fields) or None)
        return calls, None


def _repeats(call: _Call, arguments: str) -> bool:
    return arguments.startswith("{") and _is_whole(call) and "".join(call.arguments) == arguments


def _is_whole(call: _Call) -> bool:
    ends_like_one = bool(call.arguments) and call.arguments[-1].rstrip().endswith("}")
    return ends_like_one and jsontext.as_object("".join(call.arguments)) is not None
