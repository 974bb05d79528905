"""What the overlay shows for some MineDown: a reader that shares nothing with the writer under test."""

import re

PAIRS = {"**": "bold", "##": "italic", "__": "underline", "~~": "strikethrough", "??": "obfuscated"}
ADDRESS = re.compile(r"(https?://)?[-\w.]+\.[a-z]{2,18}(/\S*)?", re.ASCII)
NAMED_COLOUR = re.compile(r"[&§](gold|gray|red|#[0-9a-f]{6})[&§]")


def shown(minedown):
    return "".join(character for character, _ in glyphs(minedown))


def styles(minedown):
    return {name for _, style in glyphs(minedown) for name in style}


def glyphs(minedown):
    """Each character that is shown, with the names of its styles."""
    lines = [[*_parse(line, frozenset()), ("\n", frozenset())] for line in minedown.split("\n")]
    return [glyph for line in lines for glyph in line][:-1]


def _parse(text, style):
    while text:
        pair = text[:2]
        if text[0] in "&§" and len(text) > 1:
            if named := NAMED_COLOUR.match(text):
                style, text = style | {named[1]}, text[named.end() :]
                continue
            if pair[1].lower() in "0123456789abcdefklmnorx":
                style |= {pair}
            else:
                yield from ((character, style) for character in pair.lower())
            text = text[2:]
        elif span := _span(text):
            label, definition, text = span
            yield from _parse(label, style | set(definition.split()))
        elif pair in PAIRS and pair in text[2:]:
            inside, _, text = text[2:].partition(pair)
            yield from _parse(inside, style | {PAIRS[pair]})
        else:
            if text[0] == "\\" and len(text) > 1:
                text = text[1:]
            word = text.partition(" ")[0]
            taken = word if ADDRESS.fullmatch(word) else text[0]
            yield from ((character, style) for character in taken)
            text = text[len(taken) :]


def _span(text):
    """Label, definition and the rest, as the most eager of MineDown's versions would find them."""
    if text[0] != "[":
        return None
    masked = re.sub(r"\\.", "..", text)
    middle = masked.find("](")
    end = masked.find(")", middle)
    if middle < 0 or end < 0:
        return None
    depth = 0
    for character in masked[:middle]:
        depth += (character == "[") - (character == "]")
        if depth == 0:
            return None
    return text[1:middle], text[middle + 2 : end], text[end + 1 :]
