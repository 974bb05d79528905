"""Outcomes as text for people, and as JUnit XML for CI."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from mineclawd_net.conformance.case import Outcome, Verdict
from mineclawd_net.conformance.rules import rule_text
from mineclawd_net.text import printable

_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def describe(outcome: Outcome) -> str:
    """One line, and for a broken rule also its words and the bytes that led up to it."""
    head = f"{outcome.verdict.upper():8} {outcome.name}"
    if outcome.verdict in (Verdict.PASSED, Verdict.NOT_RUN):
        return f"{head}  {outcome.message}".rstrip()
    return "\n    ".join([head, *_details(outcome).splitlines()])


def summary(outcomes: Sequence[Outcome], seconds: float) -> str:
    counts = Counter(outcome.verdict for outcome in outcomes)
    failed = [outcome.name for outcome in outcomes if outcome.verdict == Verdict.FAILED]
    totals = f"{', '.join(f'{counts[verdict]} {verdict}' for verdict in Verdict)} in {seconds:.1f} s"
    return f"Failed: {', '.join(failed)}\n{totals}" if failed else totals


def junit(suite: str, outcomes: Sequence[Outcome], seconds: float) -> bytes:
    counts = Counter(outcome.verdict for outcome in outcomes)
    root = ElementTree.Element("testsuites")
    parent = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite,
        tests=str(len(outcomes)),
        failures=str(counts[Verdict.FAILED]),
        errors="0",
        skipped=str(counts[Verdict.NOT_RUN]),
        time=f"{seconds:.3f}",
    )
    for outcome in outcomes:
        case = ElementTree.SubElement(
            parent, "testcase", classname=suite, name=outcome.name, time=f"{outcome.seconds:.3f}"
        )
        message = _harmless(outcome.message)
        if outcome.verdict == Verdict.FAILED:
            ElementTree.SubElement(case, "failure", message=message, type=outcome.rule).text = _details(
                outcome
            )
        elif outcome.verdict == Verdict.WARNED:
            ElementTree.SubElement(case, "system-out").text = _details(outcome)
        elif outcome.verdict == Verdict.NOT_RUN:
            ElementTree.SubElement(case, "skipped", message=message)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _details(outcome: Outcome) -> str:
    rule = [f"Rule {outcome.rule}: {rule_text(outcome.rule)}"] if outcome.rule else []
    return _harmless("\n".join([outcome.message, *rule, *(f"  {line}" for line in outcome.evidence)]))


def _harmless(text: str) -> str:
    """Much of it comes from the program under test."""
    return _NOT_IN_XML.sub("", printable(text))
