"""Puts a conversation in the order that every service accepts."""

from collections.abc import Sequence

from mineclawd_net.llm.messages import ERROR_PREFIX, Message, Prompt, Reply, ToolCall, ToolResult

# Without it, the model would carry out a stopped wish along with the next one.
_ENDED = Reply("(That request ended here, and is not to be taken up again unasked.)")
_CONTINUE = Prompt("Continue.")
_NO_RESULT = f"{ERROR_PREFIX}This call was interrupted, and its result is not known."


def well_formed(messages: Sequence[Message]) -> list[Message]:
    """The conversation with strict turns: it starts with a prompt, and ends with one or with results.

    No reply is empty, and each call has exactly one result, in the order of the calls.
    """
    ordered: list[Message] = []
    calls: tuple[ToolCall, ...] = ()
    results: list[ToolResult] = []
    # This runs in every round, and `isinstance` is slow to say no to a Struct.
    for message in messages:
        if type(message) is ToolResult:
            results.append(message)
            continue
        if type(message) is Reply and not message.calls and (not message.text or message.text.isspace()):
            continue
        if calls:
            ordered += _answers(calls, results)
        calls, results = (), []
        last = ordered[-1] if ordered else None
        if type(message) is Reply:
            calls = message.calls
            if last is None or type(last) is Reply:
                ordered.append(_CONTINUE)
        elif last is not None and type(last) is not Reply:
            ordered.append(_ENDED)
        ordered.append(message)
    ordered += _answers(calls, results)
    if not ordered or isinstance(ordered[-1], Reply):
        ordered.append(_CONTINUE)
    return ordered


def _answers(calls: tuple[ToolCall, ...], results: list[ToolResult]) -> list[ToolResult]:
    if len(calls) == len(results) == 1 and calls[0].id == results[0].call_id:
        return results
    answers = []
    for call in calls:
        for index, result in enumerate(results):
            if result.call_id == call.id:
                answers.append(results.pop(index))
                break
        else:
            answers.append(ToolResult(_NO_RESULT, call.id, call.name))
    return answers
