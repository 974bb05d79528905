import pytest
from hypothesis import given
from hypothesis import strategies as st

from mineclawd_net.errors import UserError
from mineclawd_net.paging import PAGE_UNITS, paginate
from mineclawd_net.text import units
from mineclawd_net.web.convert import to_text

URL = "https://wiki.example/docs/page"


def read(html):
    return to_text(html.encode(), URL, "text/html", "")


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<title> A\n b </title><h2>Ores<br>list</h2>x", "Title: A b\n\n## Ores list\n\nx"),
        ("<p>a \n <b>b </b>c<i></i><br>d &amp; <code>e</code><!-- f --></p>", "a **b** c\nd & `e`"),
        ("a<script>b</script><style>c</style><svg><title>d</title><style>e</style></svg>", "a"),
        ("<nav>menu</nav><main>text</main><footer>end</footer>", "text\n\nmenu\n\nend"),
        ("<body role=main>text", "text"),
        ("<a href='../x y'>go</a>", "[go](https://wiki.example/x%20y)"),
        ("<base href=/v2/><a href=x><img alt=Ore></a>", "[Ore](https://wiki.example/v2/x)"),
        ("<a href=#top>a</a> <a href=javascript:x()>b</a> <a href='http://['>c</a> <a href>d</a>", "a b c d"),
        ("<a href=/c><h3>Card</h3></a>", "### Card\n\n<https://wiki.example/c>"),
        ("<ol start=9><li>a<ul><li>b<li>c</ul><li>d</ol>", "9. a\n   - b\n   - c\n10. d"),
        ("<blockquote><p>a<p>b</blockquote>", "> a\n> \n> b"),
        (
            "<pre><code class=language-js>if (a) {\n    <b>b</b>(&lt;)\n\n\n}\n</code></pre>after",
            "```js\nif (a) {\n    b(<)\n\n\n}\n```\n\nafter",
        ),
        ("<pre><div>a</div><div>  b<br>c</div></pre>", "```\na\n  b\nc\n```"),
        ("<pre>  ```</pre>", "````\n  ```\n````"),
        ("<ul><li>a<pre>b\n  c</pre></ul>", "- a\n  ```\n  b\n    c\n  ```"),
        (
            "<table><caption>T</caption><tr><th colspan=2>a<tr><td rowspan=2>b|<td><p>c<p>d<tr><td>e</table>",
            "T\n| a |  |\n| --- | --- |\n| b\\| | c d |\n|  | e |",
        ),
        ("<table><tr><td>1<td><pre> a\n  b</pre></table>", "1\n\n```\n a\n  b\n```"),
        ("a\x1b[2J\u202eb\fc", "a[2Jb c"),
    ],
)
def test_html(html, markdown):
    assert read(html) == markdown


@pytest.mark.parametrize("opening", ["<div>", "<b>", "<ul>", "<ul><li>", "<blockquote>", "<table><tr><td>"])
def test_deep_nesting_keeps_the_text(opening):
    text = read(opening * 2_000 + "deep")
    assert "deep" in text
    assert len(text) < 2_000


@pytest.mark.parametrize(
    ("body", "media_type", "charset", "text"),
    [
        ("<meta charset=windows-1251>Руда".encode("cp1251"), "text/html", "", "Руда"),
        ("<meta charset=utf-8>鉱石".encode("cp932"), "text/html", "shift_jis", "鉱石"),
        ("鉱石".encode("utf-16"), "text/html", "iso-8859-1", "鉱石"),
        (b"\x93ore\x94", "text/plain", "iso-8859-1", "“ore”"),
        ("é".encode(), "text/plain", "no-such-charset", "é"),
        ("é".encode(), "text/plain", "zlib", "é"),
        (b"\xef\xbb\xbfa\r\n  <b>\xff", "text/plain", "", "a\n  <b>\ufffd"),
        (b"\n<!DOCTYPE html><p>ore", "", "", "ore"),
    ],
)
def test_charsets(body, media_type, charset, text):
    assert to_text(body, URL, media_type, charset) == text


def test_a_page_without_text():
    with pytest.raises(UserError, match="JavaScript"):
        read("<div id=app></div><script>start()</script>")


@given(
    st.lists(st.tuples(st.sampled_from(["a", "😀", "a ", "a\n", "\n\n"]), st.integers(0, 9_000)), max_size=5)
)
def test_pages_fit_and_lose_nothing(runs):
    text = "".join(piece * count for piece, count in runs)
    pages = paginate(text)
    assert "".join(pages) == text
    assert max(map(units, pages)) <= PAGE_UNITS
