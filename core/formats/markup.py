"""HTML, Markdown and Word: the text that a reader sees, with a blank line between paragraphs."""

import re
from collections.abc import Callable
from pathlib import Path

from lxml import etree

from rolecall.core import limits
from rolecall.core.files import blame, parsing, read_text

_Edges = tuple[str, str] | None
"""What stands before and after an element's content. None hides the element."""
_Parts = tuple[str | None, str]
"""The text before an element's children and after them. None hides the children."""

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
# Most of a Word file is formatting, which lxml skips much faster than a loop could.
_WORD_TAGS = [f"{{*}}{name}" for name in ("t", *_WORD)]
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
    return "" if root is None else _visible(root, _html_parts)


def _html_parts(element: etree._Element) -> _Parts:
    edges = None if "hidden" in element.attrib else _HTML.get(str(element.tag), ("", ""))
    parent = element.getparent()
    tail = _html_words(parent, element.tail) if element.tail and parent is not None else ""
    if edges is None:
        return None, tail
    return edges[0] + _html_words(element, element.text or ""), edges[1] + tail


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
    return "\n\n".join(filter(None, (_visible(part, _word_parts, _WORD_TAGS) for part in parts)))


def _local_name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _word_parts(element: etree._Element) -> _Parts:
    name = _local_name(element)
    if name == "t":
        return element.text or "", ""
    if name == "p" and (parent := element.getparent()) is not None and _local_name(parent) == "tc":
        return "", " "
    return _WORD[name] or (None, "")


def _visible(
    root: etree._Element, parts_of: Callable[[etree._Element], _Parts], tags: list[str] | None = None
) -> str:
    pieces: list[str] = []
    closers: list[str] = []
    walk = etree.iterwalk(root, events=("start", "end"), tag=tags)
    for event, element in walk:
        if event == "end":
            pieces.append(closers.pop())
            continue
        opening, closing = parts_of(element)
        closers.append(closing)
        if opening is None:
            walk.skip_subtree()
        else:
            pieces.append(opening)
    # A soft hyphen is invisible, and would keep a name from matching.
    lines = re.sub(" {2,}", " ", "".join(pieces).replace("\xad", "")).replace(" \t", "\t").split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.strip() for line in lines)).strip()
