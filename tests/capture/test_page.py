"""`decode --html`, as Chromium shows it."""

import html
import json
import re
import subprocess

import pytest

from mineclawd_net.capture import page, styled
from mineclawd_net.wire.bridge import Call, Chat, Command, Join, Result
from mineclawd_net.wire.channels import OpenQuestion, QuestionResponse, StreamEvent
from mineclawd_net.wire.frames import Frame
from tests.capture.pcaps import ALEX, CLEAR, DELTA, DONE, HANDSHAKE, SAM, START, STATUS, TALK, Tcp, pcap
from tests.support.programs import require

EVIL = "\"'></style></title><img src=x onerror=alert(1)><script>a</script>"

# The page allows no script, so a frame around it does the looking.
PROBE = """<iframe src="page.html" width=1200 height=2000 onload="
  const page = contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const packet = all('.packet').find(each =>
      each.querySelector('b').textContent.includes('bridge:call'));
  const shown = () => packet.querySelector('pre').checkVisibility();
  const before = shown();
  packet.parentElement.querySelector('summary').click();
  packet.querySelector('summary').click();
  document.body.textContent = JSON.stringify({
    tags: [...new Set(all('body *').map(each => each.localName))],
    attributes: [...new Set(all('body *').flatMap(each => each.getAttributeNames()))],
    lines: all('#r0 .overlay p').map(each => each.textContent),
    bold: all('#r0 .overlay span').filter(each => contentWindow.getComputedStyle(each).fontWeight == 700)
        .map(each => each.textContent),
    bars: all('#r0 .waterfall i').map(each => [each.className,
        Math.round(10 * each.offsetLeft / each.parentElement.offsetWidth),
        Math.round(10 * each.offsetWidth / each.parentElement.offsetWidth)]),
    headings: all('h2').map(each => each.textContent),
    opens: [before, shown()], packet: packet.innerText,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  })"></iframe>"""


def test_the_page_in_chromium(decode, tmp_path):
    question = json.dumps({"questionId": "q", "question": EVIL, "options": [EVIL]})
    talk = [
        (False, Join(EVIL[:60]), ALEX),
        (False, Command(2, "", f"mclawd {EVIL}"), ALEX),
        (True, StreamEvent("r1", START), ALEX),
        (True, StreamEvent("r1", STATUS, EVIL), ALEX),
        (True, OpenQuestion(question), ALEX),
        (False, QuestionResponse('{"questionId":"q","type":"option","value":"Yes"}'), ALEX),
        (True, Call(1, 9, 2, "run_command", (EVIL,)), ALEX),
        (False, Result(1, 0), ALEX),
        (True, StreamEvent("r1", CLEAR), ALEX),
        (True, StreamEvent("r1", DELTA, f"**so** [x]({EVIL[:12]}) {EVIL}" + "w" * 900), ALEX),
        (True, Chat(0, json.dumps({"text": EVIL, "color": EVIL}), ""), ALEX),
        (True, StreamEvent("r1", DONE), ALEX),
        (False, Command(2, "", "mclawd no overlay"), SAM),
        (True, Frame(SAM, EVIL, EVIL.encode()).build()),
    ]
    decode.text(pcap(Tcp().whole(HANDSHAKE + talk), step_s=1), "--html", str(tmp_path / "page.html"))
    (tmp_path / "probe.html").write_text(PROBE)
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [require("chromium"), *options, f"--user-data-dir={tmp_path}/profile"]
    dom = subprocess.check_output(
        [*command, (tmp_path / "probe.html").as_uri()], encoding="utf-8", timeout=120
    )
    seen = json.loads(html.unescape(re.search("<body>(.*})", dom, re.DOTALL)[1]))

    assert not {"img", "script"} & set(seen["tags"])
    assert set(seen["attributes"]) <= {"class", "id", "href", "style", "title", "open"}
    assert seen["lines"] == [EVIL, EVIL, EVIL * 2, "Yes", f"so x {EVIL}" + "w" * 900, EVIL]
    assert seen["bold"] == ["so"]
    assert seen["bars"] == [["model", 0, 2], ["tool", 2, 5], ["wait", 3, 1], ["tool", 5, 1], ["model", 7, 3]]
    assert seen["headings"] == [f"{EVIL[:60]} {EVIL}", "a90d47e2 no overlay", "Outside requests"]
    assert seen["opens"] == [False, True]
    assert "time_limit_ms" in seen["packet"] and "01 09 02 0b 72 75 6e" in seen["packet"]
    assert not seen["overflows"]


@pytest.mark.parametrize(
    ("minedown", "expected"),
    [
        ("a \\*\\* & b", "a ** &amp; b"),
        ("**a\nb**", "**a\nb**"),
        ("[a\\]](gold bold)", '<span class="gold bold">a]</span>'),
        ("&gold&a ##b##\nc", '<span class="gold">a <span class="italic">b</span></span>\nc'),
    ],
)
def test_minedown_is_shown_as_the_overlay_shows_it(minedown, expected):
    assert styled.minedown(minedown) == expected


def test_a_page_that_would_be_too_large_or_replace_the_capture_is_refused(decode, tmp_path, monkeypatch):
    capture = pcap(Tcp().whole(TALK))
    assert decode.run(capture, "--html", str(decode.path))[0] == 2 and decode.path.read_bytes() == capture
    monkeypatch.setattr(page, "MAX_EVENTS", 10)
    code, _, err = decode.run(capture, "--html", str(tmp_path / "page.html"))
    assert code == 2 and "--request" in err and not (tmp_path / "page.html").exists()
    assert "make it day" in decode.text(capture, "--request", "r1", "--html")
