"""Decides when a request has gone on for long enough."""

import math
from collections.abc import Sequence

from mineclawd_net.llm.messages import ERROR_PREFIX, ToolCall, ToolResult

MAX_ROUNDS = 500
MAX_FAILED_ROUNDS_IN_A_ROW = 10
LOOP_REPEATS = 3
LONGEST_LOOP_ROUNDS = 4


class Guards:
    def __init__(self, call_limit: int | None) -> None:
        self._call_limit = call_limit
        self._calls = 0
        self._rounds: list[int] = []
        self._failed_in_a_row = 0

    @property
    def rounds(self) -> int:
        return len(self._rounds)

    def calls_left(self) -> float:
        return math.inf if self._call_limit is None else max(self._call_limit - self._calls, 0)

    def record(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        self._calls += len(calls)
        asked = tuple((call.name, "".join(call.arguments.split())) for call in calls)
        self._rounds.append(hash((asked, tuple(result.text for result in results))))
        all_failed = all(result.text.startswith(ERROR_PREFIX) for result in results)
        self._failed_in_a_row = self._failed_in_a_row + 1 if all_failed else 0

    def limit_reached(self) -> str | None:
        """A reason to call no more tools, though the work may well be done."""
        if not self.calls_left():
            return f"The request reached its tool call limit of {self._call_limit}."
        if self.rounds >= MAX_ROUNDS:
            return f"The request reached the ceiling of {MAX_ROUNDS} rounds."
        return None

    def stuck(self) -> str | None:
        """A reason to give the request up."""
        for period in range(1, LONGEST_LOOP_ROUNDS + 1):
            if (
                self._rounds
                and self._rounds[-period * LOOP_REPEATS :] == self._rounds[-period:] * LOOP_REPEATS
            ):
                return "The model was stuck in a loop, repeating the same tool calls with the same results."
        if self._failed_in_a_row >= MAX_FAILED_ROUNDS_IN_A_ROW:
            return f"The model's tool calls failed {MAX_FAILED_ROUNDS_IN_A_ROW} rounds in a row."
        return None
