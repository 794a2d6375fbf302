"""HTML, Markdown and Word: the text that a reader sees, with a blank line between paragraphs."""

import re
from collections.abc import Callable
from pathlib import Path

from lxml import etree

from rolecall.core import limits
from rolecall.core.files import blame, parsing, read_text

_Edges = tuple[str, str] | None
"""What stands before and after an element's content. None hides the element."""

_PARAGRAPH = ("\n\n", "\n\n")
_BLOCKS = """address article aside blockquote caption dd details div dl dt fieldset figcaption figure footer
    form h1 h2 h3 h4 h5 h6 header hr li main ol p pre section summary table title tr ul"""
_HTML: dict[str, _Edges] = {
    **dict.fromkeys(_BLOCKS.split(), _PARAGRAPH),
    **dict.fromkeys(("script", "style", "template", "noscript", "svg", "nav", "select", "iframe", "rt")),
    **dict.fromkeys(("td", "th"), ("", "\t")),
    "br": ("\n", ""),
}
_WORD: dict[str, _Edges] = {
    # Tracked deletions, field codes, formatting, and the copy of a text box that is kept for old readers.
    **dict.fromkeys(("del", "moveFrom", "instrText", "pPr", "Fallback", "rt")),
    "p": _PARAGRAPH,
    "tr": _PARAGRAPH,
    "tc": ("", "\t"),
    "tab": ("\t", ""),
    "br": ("\n", ""),
    "cr": ("\n", ""),
    "noBreakHyphen": ("-", ""),
}
_SPACES = re.compile(r"[ \t\r\n\f]+")
_WESTERN = ("iso-8859-1", "latin1", "us-ascii", "utf-8", "unicode")
_CHARSET = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


def html_text(path: Path) -> str:
    with parsing(path, "HTML"), path.open("rb") as stream:
        declared = _CHARSET.search(stream.read(2048))
        name = declared[1].decode().lower() if declared else None
        # Browsers read these labels as Windows-1252, which is also what an undeclared file gets.
        markup = read_text(path, None if name in _WESTERN else name, limits.MARKUP_BYTES)
    return _from_html(markup, path)


def markdown_text(path: Path) -> str:
    from markdown_it import MarkdownIt

    source = read_text(path, limit=limits.TEXT_CHARACTERS)
    # Past its nesting limit the parser drops text without a word.
    parser = MarkdownIt("commonmark", {"maxNesting": 10 * limits.NESTING}).enable(["table", "strikethrough"])
    with parsing(path, "Markdown"):
        markup = parser.render(source)
    return _from_html(markup, path)


def _from_html(markup: str, path: Path) -> str:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    with blame(str(path)):
        # The parser would drop what follows these tags, which browsers show.
        root = etree.fromstring(re.sub(r"(?i)</(?:body|html)\s*>", "", markup).encode() or b" ", parser)
        for error in parser.error_log.filter_from_fatals():
            raise ValueError(f"the markup cannot be read to its end: {error.message}")
    return "" if root is None else _visible(root, _html_edges, _html_words)


def _html_edges(element: etree._Element) -> _Edges:
    return None if "hidden" in element.attrib else _HTML.get(str(element.tag), ("", ""))


def _html_words(parent: etree._Element, text: str) -> str:
    in_pre = parent.tag == "pre" or (parent.tag == "code" and any(True for _ in parent.iterancestors("pre")))
    return text if in_pre else _SPACES.sub(" ", text)


def docx_text(path: Path) -> str:
    """The body with its tables and text boxes, then the notes. Page headers and footers are left out."""
    from docx import Document
    from docx.oxml.parser import parse_xml

    with parsing(path, "a Word document"):
        limits.check_archive(path, limits.MARKUP_BYTES)
        document = Document(str(path))
        links = document.part.rels.values()
        notes = [
            link.target_part.blob for link in links if link.reltype.endswith(("/footnotes", "/endnotes"))
        ]
        parts = [document.element.body, *map(parse_xml, notes)]
    return "\n\n".join(filter(None, (_visible(part, _word_edges, _word_words) for part in parts)))


def _local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _word_edges(element: etree._Element) -> _Edges:
    name, parent = _local_name(element), element.getparent()
    if name == "p" and parent is not None and _local_name(parent) == "tc":
        return "", " "
    return _WORD.get(name, ("", ""))


def _word_words(parent: etree._Element, text: str) -> str:
    return text if _local_name(parent) == "t" else ""


def _visible(
    root: etree._Element,
    edges_of: Callable[[etree._Element], _Edges],
    words_of: Callable[[etree._Element, str], str],
) -> str:
    pieces: list[str] = []
    closers: list[str] = []
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if event == "end":
            pieces.append(closers.pop())
            if element.tail and (parent := element.getparent()) is not None:
                pieces.append(words_of(parent, element.tail))
        elif (edges := edges_of(element)) is None:
            closers.append("")
            walk.skip_subtree()
        else:
            closers.append(edges[1])
            pieces += [edges[0], words_of(element, element.text) if element.text else ""]
    # A soft hyphen is invisible, and would keep a name from matching.
    lines = re.sub(" {2,}", " ", "".join(pieces).replace("\xad", "")).replace(" \t", "\t").split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.strip() for line in lines)).strip()
