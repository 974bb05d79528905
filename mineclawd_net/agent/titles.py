"""Names a session after its first good request."""

import logging

from mineclawd_net.agent.job import Job
from mineclawd_net.agent.prompt import TITLE_INSTRUCTION
from mineclawd_net.errors import UserError
from mineclawd_net.store.session import clean_title
from mineclawd_net.text import cut, one_line

EXCERPT_UNITS = 1_000
FALLBACK_TITLE_UNITS = 80

log = logging.getLogger(__name__)


async def entitle(job: Job, wish: str, answer: str) -> None:
    """Changes only the title of the live session, so a request that runs meanwhile loses nothing."""
    gamedir, title = job.gamedir, ""
    excerpt = f"Request: {cut(wish, EXCERPT_UNITS)}\nAnswer: {cut(answer, EXCERPT_UNITS)}"
    try:
        turn = await job.models.complete(
            gamedir.settings.current().summary_model(), TITLE_INSTRUCTION, excerpt
        )
        job.bill(turn.usage)
        first_line = gamedir.redact(turn.reply.text).strip().partition("\n")[0]
        title = one_line(first_line).strip("\"'`“”*# ")
    except UserError as error:
        log.warning("Could not make a title for session %s: %s", job.session.id, error)
    job.session.title = clean_title(title or cut(one_line(wish), FALLBACK_TITLE_UNITS))
    job.session.title_generated = True
    await gamedir.sessions.save(job.session)
    await gamedir.usage.flush()
