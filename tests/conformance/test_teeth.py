"""Each deliberately broken server and relay is caught by the right case, under the right rule."""

import os

import pytest

from mineclawd_net.conformance.case import Verdict
from mineclawd_net.conformance.cases import RELAY_CASES, SERVER_CASES
from mineclawd_net.conformance.runner import Run, select
from tests.conformance import commands

START_WITHIN_S = 60

SERVERS = [
    ("needs-whole-frames", "F1/handshake-and-a-run-of-frames/chopped", "F1"),
    ("closes-on-bad-packets", "F7/bad-and-wrong-way-packets/whole", "F7"),
    ("forgets-its-secret", "D3/restart-keeps-game-secret-and-mode", "D3"),
    ("wrong-proof", "H3/unknown-facts-and-methods/whole", "H3"),
    ("no-start", "S1/start-then-text-as-it-comes/whole", "S1"),
    ("done-twice", "S2/one-done-and-nothing-after/whole", "S2"),
    ("shows-the-key", "S9/key-stays-out-of-settings-and-errors/whole", "S9"),
    ("yes-comes-first", "C10/other-command-needs-a-yes/whole", "C10"),
    ("calls-at-level-four", "C8/gameplay-command-at-level-two/whole", "C8"),
    ("lets-anyone-ask", "P16/player-below-level-two/whole", "P16"),
    pytest.param(
        "public-file",
        "D2/file-is-private",
        "D2",
        marks=pytest.mark.skipif(os.name != "posix", reason="modes"),
    ),
]
RELAYS = [
    ("closes-on-unknown-channels", "F5/unknown-channels/whole", "F5"),
    ("reads-file-once", "D4/server-moves-and-changes-its-secret", "D4"),
    ("ignores-the-pin", "D5/clear-text-in-spite-of-a-pin", "D5"),
    ("trusts-any-server", "H5/server-that-echoes-the-relays-proof", "H5"),
    ("fights-for-the-link", "L5/replaced-relay-stays-away", "L5"),
    ("forwards-anything", "P3/client-that-forges-other-channels", "P3"),
    ("forwards-from-calls", "P6/command-inside-a-call", "P6"),
    ("leaks-answers", "P8/awaited-chat-stays-private/whole", "P8"),
    ("leaves-streams-open", "P9/dropped-link-ends-open-streams", "P9"),
    ("repeats-content", "P10/equal-dynamic-content-is-held-back", "P10"),
    ("trusts-the-calls-level", "C2/lower-of-the-two-levels/whole", "C2"),
]
# Each costs the start of a program, and the last few a wait of some seconds.
FURTHER = [
    ("server", "always-says-malformed", "F3/length-over-the-limit", "F3"),
    ("server", "keeps-the-handshakes-limit", "F2/longest-frame/whole", "F2"),
    ("server", "same-nonce", "H1/challenge-with-a-new-nonce", "H1"),
    ("server", "text-after-done", "S2/one-done-and-nothing-after/merged", "S2"),
    ("server", "no-error", "S3/model-that-fails/whole", "S3"),
    ("server", "status-always-json", "S4/tool-status-by-name/whole", "S4"),
    ("server", "splits-surrogates", "T4/text-too-long-for-one-event", "T4"),
    ("server", "calls-what-is-not-offered", "C8/gameplay-command-at-level-two/whole", "C6"),
    ("server", "sends-the-relays-messages", "C8/gameplay-command-at-level-two/whole", "F9"),
    ("server", "loses-output", "C9/results-in-reverse-order/whole", "C9"),
    ("relay", "sends-the-secret", "H2/hello-with-a-new-nonce-and-nothing-else", "H10"),
    ("relay", "everyone-is-level-four", "P5/commands-with-the-level-of-the-moment", "P5"),
    ("relay", "forwards-execute-as", "P6/command-through-execute-as", "P6"),
    ("relay", "chats-to-everyone", "P7/chat-reaches-its-audience/whole", "P7"),
    ("relay", "zero-is-failure", "C1/values-and-output/whole", "C1"),
    ("relay", "cuts-silently", "T4/line-of-output-too-long-for-its-field", "T4"),
    ("server", "accepts-any-proof", "H4/proof-made-with-another-secret/whole", "H4"),
    ("server", "accepts-any-version", "H6/version-above-the-highest/whole", "H6"),
    ("server", "waits-for-ever", "H9/handshake-that-drips", "H9"),
    ("relay", "counts-characters", "T2/string-of-few-characters-but-too-many-units", "T2"),
    ("relay", "gives-up-early", "L2/silence", "L3"),
    ("relay", "forgets-flags", "P2/players-and-latest-flags-after-a-new-handshake", "P2"),
    ("relay", "runs-late-calls", "C5/call-that-cannot-start-in-time", "C5"),
]


async def assert_caught(end, fault, name, rule):
    cases = select(SERVER_CASES if end == "server" else RELAY_CASES, [name], [])
    run = Run(cases, getattr(commands, end)(fault), START_WITHIN_S, lambda outcome: None)
    outcomes = await (run.against_server() if end == "server" else run.against_relay(1))
    assert [(each.name, each.verdict, each.rule) for each in outcomes] == [(name, Verdict.FAILED, rule)]


@pytest.mark.parametrize(("fault", "name", "rule"), SERVERS)
async def test_broken_server(fault, name, rule):
    await assert_caught("server", fault, name, rule)


@pytest.mark.parametrize(("fault", "name", "rule"), RELAYS)
async def test_broken_relay(fault, name, rule):
    await assert_caught("relay", fault, name, rule)


@pytest.mark.parametrize(("end", "fault", "name", "rule"), FURTHER)
@commands.only_in_ci
async def test_further_faults(end, fault, name, rule):
    await assert_caught(end, fault, name, rule)
