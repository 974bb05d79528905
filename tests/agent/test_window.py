import trio
from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.agent.window import Window, head_and_tail
from mineclawd_net.llm.errors import Failure, ModelError
from mineclawd_net.llm.messages import Prompt, Reply, ToolCall, ToolResult
from mineclawd_net.store.session import Session


def session_of(requests):
    """Each request is a list of rounds, and each round a list of the sizes of its results."""
    messages = []
    for number, rounds in enumerate(requests):
        messages += [Reply("done")] * bool(number) + [Prompt(f"wish {number}")]
        for sizes in rounds:
            calls = tuple(ToolCall(f"{len(messages)}-{n}", "tool", "{}") for n in range(len(sizes)))
            messages.append(Reply("", calls))
            messages += [ToolResult("x" * size, c.id, c.name) for c, size in zip(calls, sizes, strict=True)]
    return Session("owner", "1a2b", messages=messages)


async def summarise(transcript):
    return "the summary"


rounds = st.lists(st.lists(st.integers(1, 16_000), min_size=1, max_size=4), max_size=5)


@given(st.lists(rounds, min_size=1, max_size=8), st.integers(2_000, 20_000))
def test_what_is_sent_fits_is_valid_and_holds_the_wish(requests, limit):
    session = session_of(requests)
    stored = session.messages.copy()
    window = Window(session, summarise)
    sent = trio.run(window.fit, limit, 1_000)
    assert window.sent_tokens <= limit
    assert session.messages == stored
    assert isinstance(sent[0], Prompt)
    assert [each.text for each in sent if isinstance(each, Prompt)][-1] == f"wish {len(requests) - 1}"
    calls = [call.id for each in sent if isinstance(each, Reply) for call in each.calls]
    assert calls == [each.call_id for each in sent if isinstance(each, ToolResult)]
    assert type(sent[-1]) is type(stored[-1])


async def test_a_summary_is_made_once_and_kept():
    transcripts = []

    async def record(transcript):
        transcripts.append(transcript)
        return "the summary"

    session = session_of([[[3_000]]] * 20)
    for _ in range(2):
        sent = await Window(session, record).fit(10_000, 0)
        assert "the summary" in sent[0].text
    assert len(transcripts) == 1
    assert "wish 0" in transcripts[0]


async def test_a_failed_summary_stores_nothing_and_the_request_goes_on():
    async def fail(transcript):
        raise ModelError(Failure.OTHER, "Sorry, I broke.")

    session = session_of([[[3_000]]] * 20)
    window = Window(session, fail)
    sent = await window.fit(10_000, 0)
    assert window.sent_tokens < 10_000
    assert session.summary is None
    assert "Sorry" not in sent[0].text


def test_a_long_text_keeps_both_ends():
    short = head_and_tail("head" + "." * 99_000 + "tail", 1_000)
    assert (short[:4], short[-4:], len(short) <= 1_000, "99,008" in short) == ("head", "tail", True, True)
