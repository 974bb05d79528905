"""One request's ties to its game, its session and its requester, shared by the loop and the tool calls."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from mineclawd_net import ambient
from mineclawd_net.agent.events import Question, Watcher
from mineclawd_net.agent.game import GameAccess
from mineclawd_net.agent.tools.base import Answer, Context, Requester
from mineclawd_net.errors import UserError
from mineclawd_net.llm.client import ModelClient
from mineclawd_net.llm.messages import Message, Usage
from mineclawd_net.store.audit import AuditEntry
from mineclawd_net.store.gamedir import GameDir
from mineclawd_net.store.session import Session
from mineclawd_net.store.settings import Settings

log = logging.getLogger(__name__)


@dataclass(eq=False, repr=False)
class Job:
    id: str
    requester: Requester
    session: Session
    """A one-shot's has no id, and saving it does nothing."""
    gamedir: GameDir
    game: GameAccess
    models: ModelClient
    watcher: Watcher
    standing_yes: set[str]
    """What the requester has allowed for the whole session."""
    has_unsaved: bool = False

    def context(self) -> Context:
        """Made anew for each round, so that a change of settings applies at once."""
        settings = self.gamedir.settings.current()
        return Context(self.requester, self.id, self.session.id, self.gamedir, settings, self.game, self._ask)

    def write_history(self, start: int, messages: Sequence[Message]) -> None:
        """Replace the history from `start` on. It must be valid to send, since anyone may save it now."""
        self.session.messages[start:] = messages
        self.has_unsaved = True

    async def save(self) -> None:
        if self.has_unsaved:
            await self.gamedir.sessions.save(self.session)
            self.has_unsaved = False

    async def audit(self, event: str, action: str = "", detail: str = "") -> None:
        who = self.requester
        if self.gamedir.settings.current().debug_mode:
            log.info("%s: %s %s %s", who.name, event, action, detail)
        await self.gamedir.audit.append(
            AuditEntry(ambient.now_ms(), who.owner, who.name, self.id, event, action, detail)
        )

    def bill(self, usage: Usage) -> None:
        self.session.usage += usage
        self.gamedir.usage.add(self.requester.owner, usage)
        self.has_unsaved = True

    async def _ask(self, question: str, options: Sequence[str]) -> Answer:
        return await self.watcher.ask(Question(question, tuple(options), takes_free_text=True))


def check_budget(gamedir: GameDir, settings: Settings, owner: str) -> None:
    budget = settings.daily_token_budget
    if budget and gamedir.usage.today(owner).total >= budget:
        raise UserError(
            f"Today's budget of {budget:,} tokens is used up. It starts again at midnight UTC, "
            "or a level 4 operator can raise it with /mineclawd config daily-token-budget."
        )
