"""Generated text that is dense with whatever Markdown, MineDown or the game gives a meaning to."""

from hypothesis import strategies as st

MARKS = [*"*_~`#?&§\\[]()|>-+<\n\r\t\x01 ", "**", "***", "__", "~~", "```", "##", "??", "&&", "](", "\r\n"]
WORDS = ["a", "word", " ", " ", "6", "é", "字", "😀", "- ", "# ", "> ", "|-|", "&gold&", "<Steve>", "/"]
LINKS = ["[x](https://e)", "](https://e)", ' "t"', "[x](run_command=/op)"]


def texts(*more):
    return st.lists(st.sampled_from([*MARKS, *WORDS, *LINKS, *more]), max_size=30).map("".join)
