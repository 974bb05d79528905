"""The specification says what the code does."""

import re
from pathlib import Path

import pytest
from msgspec import structs

from mineclawd_net.conformance.rules import rule_text, rules
from mineclawd_net.link import connection, handshake, listener
from mineclawd_net.wire import frames
from mineclawd_net.wire.bridge import Method, Status
from mineclawd_net.wire.channels import Event
from mineclawd_net.wire.errors import Code
from mineclawd_net.wire.facts import Facts
from tests.wire.tables import tables

PROTOCOL = Path(__file__).parents[2] / "protocol"
RULES = (PROTOCOL / "README.md").read_text(encoding="utf-8")
MESSAGES = (PROTOCOL / "messages.md").read_text(encoding="utf-8")


def rows(first_heading):
    table = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", RULES, re.MULTILINE)[1]
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines()]


@pytest.mark.parametrize(("heading", "table"), tables().items(), ids=list(tables()))
def test_table_of_fields(heading, table):
    section = MESSAGES.split(f"# {heading}\n")[1]
    assert re.search(r"(?:^\|.*\n)+", section, re.MULTILINE)[0] == table


def test_tables_of_names_and_numbers():
    assert [row[0] for row in rows("Goodbye code")] == list(Code)
    assert [row[0] for row in rows("Method")] == list(Method)
    assert {row[1].upper(): int(row[0]) for row in rows("Status")} == Status.__members__
    assert {row[1]: int(row[0]) for row in rows("Event")} == Event.__members__


def test_table_of_facts():
    defaults = {key: str(value).lower() for key, value in structs.asdict(Facts()).items()}
    assert {row[0]: row[1] for row in rows("Fact")} == defaults


def test_limits():
    assert f"up to {frames.MAX_HANDSHAKE_FRAME_BYTES:,} during" in rule_text("F2")
    assert f"up to {frames.MAX_FRAME_BYTES:,} after" in rule_text("F2")
    assert f"after {handshake.HANDSHAKE_WITHIN_S} s" in rule_text("H9")
    assert f"After {connection.PING_AFTER_S} s" in rule_text("L2")
    assert f"After {connection.GIVE_UP_AFTER_S} s" in rule_text("L3")
    assert f"handshake | At most {listener.MAX_STRANGERS} |" in RULES
    assert f"Over {connection.MAX_UNSENT_BYTES >> 20} MB" in RULES


def test_every_demand_is_a_rule_with_a_number_of_its_own():
    demands = [line for line in RULES.splitlines() if re.search("MUST|SHOULD", line) and line.startswith("|")]
    assert demands == [f"| {rule.number} | {rule.binds} | {rule.text} |" for rule in rules().values()]
    assert not any("MUST" in rule.text and "SHOULD" in rule.text for rule in rules().values())
    assert set(re.findall(r"[Rr]ule ([A-Z]\d+)", RULES + MESSAGES)) <= set(rules())
