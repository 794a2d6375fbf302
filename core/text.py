"""Words, sentences and windows, as (start, end) offsets."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

import regex

from rolecall.core.documents import Span

Range = tuple[int, int]

# Scripts where a word's edge is not marked by a space. Korean attaches its particles.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[^\s{_UNSPACED}]+")
_TOKEN = regex.compile(rf"(?V1)(?:{_LETTER}|(?<=\d)[.,](?=\d))+|\X")
_INSIDE_WORD = regex.compile(rf"(?V1)(?<={_LETTER}){_LETTER}|\p{{M}}|(?<=\d)[.,]\d|(?<=\d[.,])\d")
_SENTENCE_END = regex.compile(
    r"(?<!\b(?:\p{Lu}|Mr|Mrs|Ms|Dr|St|Gen|Col|Lt|Sgt|Sen|Rep|Gov|Prof|No|vs))"
    r"[.!?]+[\"'”’)\]]*\s+(?=[^\p{Ll}\s])|[。！？]+[”’」]*|\n\s*\n|\n(?=\p{Lu})"
)


@lru_cache(maxsize=64)
def words(text: str) -> list[Range]:
    """Runs of non-space characters. In a script without spaces, each character."""
    return [match.span() for match in _WORD.finditer(text)]


def tokens(text: str) -> list[str]:
    """The text cut at every place where a span may start or end. The pieces join back to the text."""
    return _TOKEN.findall(text)


def is_word_edge(text: str, position: int) -> bool:
    return position == 0 or _INSIDE_WORD.match(text, position) is None


@lru_cache(maxsize=64)
def sentences(text: str) -> list[Range]:
    """Sentences, which together cover the text."""
    edges = sorted({0, len(text), *(match.end() for match in _SENTENCE_END.finditer(text))})
    return [(edges[i], edges[i + 1]) for i in range(len(edges) - 1)] or [(0, 0)]


def sentence_around(text: str, span: Span) -> Range:
    """The sentence that holds the span, or the sentences if it crosses an edge."""
    found = sentences(text)
    first = bisect_right(found, span.start, key=lambda sentence: sentence[0]) - 1
    last = bisect_right(found, max(span.start, span.end - 1), key=lambda sentence: sentence[0]) - 1
    return found[first][0], found[last][1]


def window(text: str, trigger: Span | None, radius: int) -> Range:
    """`radius` words each side of the trigger, shifted at the text's edges. With no trigger, all of it."""
    found = words(text)
    if trigger is None or not found:
        return 0, len(text)
    first = max(bisect_right(found, trigger.start, key=lambda word: word[0]) - 1, 0)
    last = max(bisect_right(found, trigger.end - 1, key=lambda word: word[0]) - 1, first)
    size = last - first + 1 + 2 * radius
    low = max(min(first - radius, len(found) - size), 0)
    high = min(low + size, len(found)) - 1
    return min(found[low][0], trigger.start), max(found[high][1], trigger.end)


def passages(text: str, most_words: int) -> list[list[Range]]:
    """The text's sentences in runs of at most `most_words`. Each run starts with the end of the one before.

    A sentence that is too long for a run is cut between words.
    """
    pieces = [piece for sentence in sentences(text) for piece in _pieces(text, sentence, most_words)]
    runs, first = [], 0
    while first < len(pieces):
        end, size = first, 0
        while end < len(pieces) and size + pieces[end][1] <= most_words:
            end, size = end + 1, size + pieces[end][1]
        runs.append([piece for piece, _ in pieces[first:end]])
        if end == len(pieces):
            break
        # The overlap is one sentence, or up to a fifth of a run, and must leave room for something new.
        room, overlap, start = most_words - pieces[end][1], 0, end
        while start > first + 1:
            overlap += pieces[start - 1][1]
            if overlap > (room if start == end else min(room, most_words // 5)):
                break
            start -= 1
        first = start
    return runs


def _pieces(text: str, sentence: Range, most_words: int) -> Iterator[tuple[Range, int]]:
    """Each with its number of words. The space around them is left out."""
    found = [match.span() for match in _WORD.finditer(text, *sentence)]
    for at in range(0, len(found), most_words):
        piece = found[at : at + most_words]
        yield (piece[0][0], piece[-1][1]), len(piece)
