"""Finds a mod's project on Modrinth, where its slug is often not its id."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from urllib.parse import quote, unquote, urlencode

import msgspec
from msgspec import Struct

from mineclawd_net.errors import UserError
from mineclawd_net.paging import paginate
from mineclawd_net.text import printable
from mineclawd_net.web.download import call_service, quoted
from mineclawd_net.web.reader import Document

MATCH_THRESHOLD = 0.9
"""How alike two names must be, from 0 to 1. An add-on's name often differs from its mod's by one word."""
MAX_NAME_CHARS = 200
MAX_LINKS_TRIED = 3
SEARCHED_HITS = 10
SUGGESTED_HITS = 5

_PROJECT_LINK = re.compile(r"https?://(?:www\.)?modrinth\.com/(?:mod|plugin|datapack|project)/([^/?#\s]+)")
_SLUG = re.compile(r"(?!\.+$)[\w!@$()`.+,\"'-]{2,64}", re.ASCII)
_IMAGE = re.compile(r"!\[[^\[\]]{0,200}\]\([^()]{0,500}\)|<img\b[^<>]{0,1000}>")


class _Hit(Struct, frozen=True):
    slug: str
    title: str = ""
    project_type: str = ""


class _Hits(Struct, frozen=True):
    hits: tuple[_Hit, ...]


class _Project(_Hit, frozen=True):
    description: str | None = None
    body: str | None = None
    loaders: tuple[str, ...] = ()
    game_versions: tuple[str, ...] = ()
    wiki_url: str | None = None
    source_url: str | None = None
    issues_url: str | None = None


async def describe(endpoint: str, mod_id: str, name: str = "", links: Iterable[str] = ()) -> Document:
    """`name` and `links` are those of the installed mod. Its own link counts for more than its id."""
    if len(mod_id) > MAX_NAME_CHARS:
        raise UserError(f"A mod's id is at most {MAX_NAME_CHARS} characters long.")
    endpoint = endpoint.rstrip("/")
    linked = [unquote(match[1]) for match in map(_PROJECT_LINK.match, (mod_id, *links)) if match]
    # Slugs are in lower case, but Modrinth's own ids are not.
    for slug in dict.fromkeys([*linked[:MAX_LINKS_TRIED], mod_id.lower(), mod_id]):
        if project := await _get_project(endpoint, slug):
            return _document(project)

    query = urlencode({"query": name or mod_id.replace("_", " "), "limit": SEARCHED_HITS})
    found = await _get(f"{endpoint}/search?{query}", _Hits)
    hits = found.hits[:SEARCHED_HITS] if found else ()
    scored = [(score, hit) for hit in hits if (score := _likeness(hit, mod_id, name)) >= MATCH_THRESHOLD]
    if scored:
        _, best = max(scored, key=lambda pair: (pair[1].project_type == "mod", pair[0]))
        if project := await _get_project(endpoint, best.slug):
            return _document(project)
    near = ", ".join(hit.slug for hit in hits[:SUGGESTED_HITS] if _SLUG.fullmatch(hit.slug))
    raise UserError(
        f"Modrinth has no project that matches {quoted(mod_id)}." + (near and f" Nearest: {near}.")
    )


def _likeness(hit: _Hit, *wanted: str) -> float:
    # A title such as "Roughly Enough Items (REI)" holds two names.
    theirs = (hit.slug, hit.title, *hit.title.split("(", 1))
    pairs = [(_bare(ours), _bare(their)) for ours in wanted for their in theirs]
    return max((SequenceMatcher(None, *pair).ratio() for pair in pairs if all(pair)), default=0)


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name[:MAX_NAME_CHARS].lower()))


async def _get_project(endpoint: str, slug: str) -> _Project | None:
    return await _get(f"{endpoint}/project/{quote(slug, '')}", _Project) if _SLUG.fullmatch(slug) else None


async def _get[Answer](address: str, shape: type[Answer]) -> Answer | None:
    download = await call_service(address)
    if download.status == 404:
        return None
    if download.status == 429:
        raise UserError("Modrinth is getting too many requests from this address. Try again in a minute.")
    if not download.succeeded:
        raise UserError(f"Modrinth answered with HTTP status {download.status}.")
    try:
        return msgspec.json.decode(download.body, type=shape)
    except ValueError, msgspec.DecodeError, RecursionError:
        raise UserError("The answer is not one of Modrinth's. Check the setting modrinth-endpoint.") from None


def _document(project: _Project) -> Document:
    releases = [version for version in project.game_versions if re.fullmatch(r"[\d.]+", version)]
    facts = {
        "Title": project.title,
        "Summary": project.description,
        "Loaders": ", ".join(project.loaders),
        "Minecraft": ", ".join(releases),
        "Wiki": project.wiki_url,
        "Source code": project.source_url,
        "Issues": project.issues_url,
    }
    head = "\n".join(f"{label}: {value}" for label, value in facts.items() if value)
    text = printable(f"{head}\n\n{_IMAGE.sub('', project.body or '')}").strip()
    source = f"https://modrinth.com/{project.project_type or 'project'}/{project.slug}"
    return Document(source, [page.encode() for page in paginate(text)])
