"""HTML as Markdown, for a model to read: nothing is escaped, since nobody renders it."""

import re
from collections.abc import Iterator
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_DEPTH = 150
"""Elements nested deeper keep their text, but not their form."""
MAX_SPAN_CELLS = 50
MAX_LINK_CHARS = 500

_UNREAD = "script, style, template, svg, iframe, noembed, noframes, select"
_BLOCKS = frozenset(
    "address article aside body caption center dd details div dl dt fieldset figcaption figure footer form "  # noqa: SIM905
    "header legend li main nav p section summary table tbody td tfoot th thead tr".split()
)
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~", "code": "`", "kbd": "`"}
_LANGUAGE = re.compile(r"\blang(?:uage)?-([\w+#-]{1,30})")
# Stands for <br> until white space is collapsed. The parser lets no NUL into text.
_BREAK = "\0"


def to_markdown(tree: LexborHTMLParser, url: str) -> str:
    """The title, the main content and then the rest, so that menus do not fill the first page."""
    title, base = tree.css_first("head > title"), tree.css_first("base[href]")
    if base:
        url = _absolute(url, base.attrs.get("href")) or url
    flow = _Flow(url)
    if title and title.text().strip():
        flow.add_block("Title: " + " ".join(title.text().split()))
    for node in reversed(tree.css(_UNREAD)):
        node.decompose(recursive=False)
    if main := tree.css_first("main, [role=main]"):
        flow.add_children(main, 0)
        flow.end_paragraph()
        main.decompose(recursive=False)
    if tree.body:
        flow.add_children(tree.body, 0)
    return "\n\n".join(flow.finish())


class _Flow:
    """Finished blocks, and the pieces of the paragraph that is being gathered."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._blocks: list[str] = []
        self._pieces: list[str] = []

    def finish(self) -> list[str]:
        self.end_paragraph()
        return self._blocks

    def end_paragraph(self) -> None:
        if self._pieces:
            lines = "".join(self._pieces).split(_BREAK)
            self._pieces = []
            if text := "\n".join([" ".join(line.split()) for line in lines]).strip():
                self._blocks.append(text)

    def add_block(self, text: str) -> None:
        self.end_paragraph()
        if text:
            self._blocks.append(text)

    def add_children(self, parent: LexborNode, depth: int) -> None:
        for node in parent.iter(include_text=True):
            self._add(node, depth + 1)

    def _add(self, node: LexborNode, depth: int) -> None:
        tag = node.tag
        if tag == "-text":
            self._pieces.append(node.text_content or "")
        elif depth > MAX_DEPTH:
            self._pieces.append(f" {node.text(separator=' ')} ")
        elif tag == "a":
            link = _absolute(self._url, node.attrs.get("href"))
            if not self._add_between(node, depth, *(("[", f"]({link})") if link else ("", ""))) and link:
                self._pieces.append(f" <{link}> ")
        elif tag in _MARKS:
            self._add_between(node, depth, _MARKS[tag], _MARKS[tag])
        elif tag == "br":
            self._pieces.append(_BREAK)
        elif tag == "img":
            self._pieces.append(f" {node.attrs.get('alt') or ''} ")
        elif (block := self._shaped_block(node, depth)) is not None:
            self.add_block(block)
        elif tag in _BLOCKS:
            self.end_paragraph()
            self.add_children(node, depth)
            self.end_paragraph()
        else:
            self.add_children(node, depth)

    def _add_between(self, node: LexborNode, depth: int, opening: str, closing: str) -> bool:
        """Add the content, and put the marks around it unless it turns out to hold blocks."""
        pieces, start = self._pieces, len(self._pieces)
        pieces.append("")
        self.add_children(node, depth)
        if self._pieces is not pieces:
            return False
        text = "".join(pieces[start:])
        if core := text.strip():
            pieces[start:] = [text.replace(core, opening + core + closing, 1)]
        return True

    def _shaped_block(self, node: LexborNode, depth: int) -> str | None:
        """None for an element that has no form of its own in Markdown."""
        match node.tag:
            case "pre":
                return _code_block(node)
            case "hr":
                return "---"
            case "ul" | "ol":
                return self._list(node, depth)
            case "blockquote":
                return "\n".join(f"> {line}" for line in self._inside(node, depth, "\n\n").splitlines())
            case "table":
                return self._table(node, depth)
            case tag if tag in _HEADINGS:
                text = self._inside(node, depth, " ").replace("\n", " ")
                return text and f"{_HEADINGS[tag]} {text}"
        return None

    def _inside(self, node: LexborNode, depth: int, separator: str) -> str:
        flow = _Flow(self._url)
        flow.add_children(node, depth)
        return separator.join(flow.finish())

    def _list(self, node: LexborNode, depth: int) -> str:
        number, items = _number(node, "start", 1), []
        for child in node.iter(include_text=True):
            flow = _Flow(self._url)
            flow._add(child, depth + 1)
            marker = "  "
            if child.tag == "li":
                marker = f"{number}. " if node.tag == "ol" else "- "
                number += 1
            if text := "\n".join(flow.finish()):
                items.append(marker + text.replace("\n", "\n" + " " * len(marker)))
        return "\n".join(items)

    def _table(self, node: LexborNode, depth: int) -> str | None:
        """None for a table that holds code or tables, which would not survive in one line a row."""
        rows = [row for part in node.iter() for row in part.iter() if row.tag == "tr"]
        if any(row.css_first("pre, table") for row in rows):
            return None
        lines = [self._inside(part, depth, " ") for part in node.iter() if part.tag == "caption"]
        grid = list(self._cells(rows, depth))
        if grid:
            grid[0] += [""] * (max(map(len, grid)) - len(grid[0]))
            grid.insert(1, ["---"] * len(grid[0]))
        return "\n".join(lines + [f"| {' | '.join(cells)} |" for cells in grid])

    def _cells(self, rows: list[LexborNode], depth: int) -> Iterator[list[str]]:
        """Each row's texts. A cell that spans several leaves blanks, so that the columns stay true."""
        covered: set[tuple[int, int]] = set()
        for index, row in enumerate(rows):
            cells: list[str] = []
            for cell in row.iter():
                if cell.tag not in ("td", "th"):
                    continue
                while (index, len(cells)) in covered:
                    cells.append("")
                width = min(_number(cell, "colspan", 1), MAX_SPAN_CELLS - len(cells))
                for below in range(1, min(_number(cell, "rowspan", 1), MAX_SPAN_CELLS)):
                    covered.update((index + below, len(cells) + right) for right in range(width))
                text = self._inside(cell, depth, " ").replace("\n", " ").replace("|", "\\|")
                cells += [text] + [""] * (width - 1)
            if cells:
                yield cells


def _code_block(node: LexborNode) -> str:
    pieces = ["\n"]
    for part in node.traverse(include_text=True):
        if part.tag == "-text":
            pieces.append(part.text_content or "")
        # Some highlighters make each line a <div>, or end it with <br>.
        elif part.tag == "br" or (part.tag == "div" and not pieces[-1].endswith("\n")):
            pieces.append("\n")
    code = "".join(pieces).replace("\xa0", " ").lstrip("\n").rstrip()
    fence = "`" * (1 + max(map(len, re.findall("```+", code)), default=2))
    classes = " ".join(part.attrs.get("class") or "" for part in (node, node.css_first("code")) if part)
    language = _LANGUAGE.search(classes)
    return code and f"{fence}{language[1] if language else ''}\n{code}\n{fence}"


def _absolute(base: str, href: str | None) -> str:
    """Blank for a link that cannot be fetched, or that stays on this page."""
    if not href or href.startswith("#"):
        return ""
    try:
        url = urljoin(base, href.strip())
    except ValueError:
        return ""
    is_usable = url.startswith(("http://", "https://")) and len(url) <= MAX_LINK_CHARS
    return url.replace(" ", "%20") if is_usable else ""


def _number(node: LexborNode, attribute: str, default: int) -> int:
    text = node.attrs.get(attribute) or ""
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else default
