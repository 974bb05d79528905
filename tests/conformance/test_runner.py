"""`mineclawd-net conformance`, as its users run it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from xml.etree import ElementTree

import pytest

from mineclawd_net.cli.main import main
from mineclawd_net.conformance.case import Outcome, Verdict
from mineclawd_net.conformance.cases import RELAY_CASES, SERVER_CASES
from mineclawd_net.conformance.program import quoted
from mineclawd_net.conformance.report import describe, junit
from mineclawd_net.conformance.rules import rule_text, rules
from tests.conformance import commands

TIMERS = ("L2", "H9", "L5", "C5")
BUSY_MACHINE = ("--start-timeout", "60")


@pytest.fixture
def conformance(capsys, tmp_path):
    """Gives the exit code, the output and the JUnit suite."""

    def run(*arguments):
        report = tmp_path / "reports" / "junit.xml"
        code = main(["conformance", *arguments, "--junit", str(report)])
        suite = ElementTree.parse(report).find("testsuite") if report.exists() else None
        return code, "".join(capsys.readouterr()), suite

    return run


@pytest.mark.parametrize(("end", "cases"), [("server", SERVER_CASES), ("relay", RELAY_CASES)])
def test_each_rule_has_a_case_for_each_end_that_it_binds(end, cases):
    binding = {rule.number for rule in rules().values() if rule.binds in (end, "both")}
    assert {number for case in cases for number in case.rules} == binding
    assert len({case.name for case in cases}) == len(cases)


@commands.only_in_ci
@pytest.mark.parametrize(
    "arguments", [["server"], ["relay", "--command", commands.relay()]], ids=["server", "relay"]
)
def test_full_run(conformance, arguments):
    code, output, _ = conformance(*arguments, *BUSY_MACHINE)
    assert code == 0, output
    assert "0 failed, 0 warned, 0 not run" in output


def test_our_server_keeps_the_rules(conformance):
    code, output, suite = conformance("server", *BUSY_MACHINE, "--skip", "L2", "H9", "*/chopped", "*/whole")
    assert code == 0, output
    assert "0 failed, 0 warned" in output
    assert int(suite.get("tests")) == len(suite) > 50


def test_a_good_relay_passes_in_a_folder_with_an_awkward_name(conformance, tmp_path, monkeypatch):
    folder = tmp_path / "it's a $(folder) & more"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    command = commands.relay().replace("{gameDir}", '"{gameDir}"')
    code, output, _ = conformance("relay", "--command", command, *BUSY_MACHINE, "--skip", *TIMERS)
    assert code == 0, output
    assert "0 failed, 0 warned, 0 not run" in output
    assert not list(folder.iterdir())


def test_a_relay_without_the_control_protocol_can_pass(conformance):
    command = commands.relay("no-control")
    code, output, suite = conformance("relay", "--command", command, *BUSY_MACHINE, "--only", "P1", "C4")
    assert (code, suite.get("tests"), suite.get("skipped")) == (0, "4", "1")
    assert "NOT RUN  P1/join-and-leave  The program does not offer the control protocol." in output


def test_a_failure_shows_its_rule_and_bytes(conformance):
    command = commands.relay("always-says-malformed")
    code, output, suite = conformance("relay", "--command", command, *BUSY_MACHINE, "--only", "F3/*-limit")
    assert (code, suite.get("failures")) == (1, "1")
    for text in (output, suite.find("testcase/failure").text):
        assert rule_text("F3") in text
        assert "sent      bytes  80808001" in text
        assert b"malformed".hex() in text


@pytest.mark.parametrize("end", ["server", "relay"])
def test_a_program_that_dies_fails_the_run(conformance, end):
    code, output, suite = conformance(end, "--command", "echo last words&& exit 3", *BUSY_MACHINE)
    assert (code, suite.get("failures")) == (1, "1")
    assert "exited with status 3" in output
    assert "      last words" in output


def test_a_server_that_dies_in_a_case_fails_the_run(conformance):
    code, output, _ = conformance(
        "server", "--command", commands.server("dies-at-a-prompt"), *BUSY_MACHINE, "--only", "S7/*/whole"
    )
    assert code == 1
    assert "exited with status 9" in output


@pytest.mark.parametrize(
    ("end", "words"), [("server", "wrote no bridge.properties"), ("relay", "did not connect")]
)
def test_a_program_that_never_comes_up_fails_the_run(conformance, end, words):
    command = f'{commands.PYTHON} -c "import time; time.sleep(60)" {{gameDir}}'
    code, output, _ = conformance(end, "--command", command, "--start-timeout", "0.2")
    assert code == 1
    assert words in output


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_ends_all_that_the_program_started(number, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        child = tmp_path / "child.py"
        child.write_text(
            "import signal, socket, time\n"
            "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
            f"alive = socket.create_connection({listener.getsockname()})\n"
            "time.sleep(120)\n"
        )
        command = f"{commands.PYTHON} {quoted(str(child))} >/dev/null 2>&1 & wait"
        arguments = ["conformance", "server", "--command", command, *BUSY_MACHINE]
        with subprocess.Popen([sys.executable, "-m", "mineclawd_net", *arguments]) as runner:
            with listener.accept()[0] as alive:
                alive.settimeout(60)
                runner.send_signal(number)
                assert alive.recv(1) == b""
            assert runner.wait() == 130


def test_list_and_filters(conformance):
    code, output, _ = conformance("relay", "--list", "--only", "f6", "L3", "--skip", "*/merged")
    assert code == 0
    assert [line.split() for line in output.splitlines()] == [
        ["L2/silence", "L2", "L3"],
        ["F6/surplus-bytes/whole", "F6"],
        ["F6/surplus-bytes/chopped", "F6"],
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["relay"], "--command"),
        (["server", "--only", "Z9"], "No case matches 'Z9'"),
        (["server", "--skip", "*"], "no case"),
        (["server", "--copies", "0"], "--copies"),
    ],
)
def test_bad_usage(conformance, arguments, words):
    code, output, _ = conformance(*arguments)
    assert code == 2
    assert words in output


def test_what_a_program_says_stays_text():
    outcome = Outcome("program", Verdict.FAILED, 0, "\x1b[2J<b>\x00\uffff", "", ("\x1b]0;title\x07",))
    assert "\x1b" not in describe(outcome)
    assert ElementTree.fromstring(junit("s", [outcome], 0)).find(".//failure").get("message") == "[2J<b>"


def test_a_server_that_cannot_shake_hands_ends_the_run_early(conformance):
    code, output, suite = conformance("server", "--command", commands.server("wrong-proof"), *BUSY_MACHINE)
    assert code == 1
    assert "cannot make a handshake" in output
    assert int(suite.get("skipped")) > 100
