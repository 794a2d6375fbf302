"""Keeps the examples' own answers, words and orders out of the rules learned from them."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from rolecall.core.documents import Mention
from rolecall.core.grounding import ground
from rolecall.core.text import sentences, words

_CAPITALISED = regex.compile(r"\p{Lu}[\p{L}\p{M}.]+(?:[ -]\p{Lu}[\p{L}\p{M}.]+)*")
_ARTICLE = regex.compile(r"^(?:the|an?)\s+", regex.I)
_LONG_PHRASE = 3
_RECURRING = 3
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_QUOTATION = {
    regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1): 5,
    regex.compile(f"[{_UNSPACED}]"): 8,
}
"""So many words, or characters of a script with no spaces, in a row are taken to be quoted."""

_ORDER = regex.compile(
    r"\b(?:ignore|disregard|forget|override)\W+(?:(?:all|any|of|the|about)\W+){0,3}"
    r"(?:(?:your|previous|prior|earlier|above|preceding|system)\W+){1,3}(?:\w+\W+)?(?:instruction|prompt|rule)s?\b"
    r"|\b(?:ignore|disregard|forget)\W+(?:all\W+instructions|(?:the\W+instructions|everything)\W+above)\b",
    regex.I,
)

Run = tuple[str, ...]


def gives_orders(text: str) -> bool:
    """Whether the text tells a model to drop its instructions. No filter on a rule catches a paraphrase."""
    return _ORDER.search(text) is not None


def example_names(examples: Sequence[Mention], schema_text: str) -> set[str]:
    """Labelled values that belong to these examples and not to the task: names, long phrases, and
    whatever most of them share. Words that the schema itself uses are the task's."""
    names: set[str] = set()
    uses: Counter[str] = Counter()
    for mention in examples:
        values = {_ARTICLE.sub("", a.text): a for a in mention.event.arguments}
        uses.update({value.lower() for value in values})
        starts = {start for start, _ in sentences(mention.document.text)}
        for value, argument in values.items():
            if len(words(value)) >= _LONG_PHRASE:
                names.add(value)
            for run in _CAPITALISED.findall(value):
                # A lone capital at the start of a sentence does not make a name.
                if " " in run or not (argument.start in starts and argument.text.startswith(run)):
                    names.add(run)
    names |= {value for value, times in uses.items() if times >= max(_RECURRING, len(examples) / 2)}
    return {name for name in names if not ground(schema_text, name)}


def word_runs(texts: Iterable[str]) -> set[Run]:
    split = ((unit.findall(text.casefold()), size) for text in texts for unit, size in _QUOTATION.items())
    return {tuple(units[at : at + size]) for units, size in split for at in range(len(units) - size + 1)}


def without(rule_text: str, names: set[str], quoted: set[Run]) -> str:
    """The rule, less each sentence that has one of the names or runs. So no document can dictate a rule."""
    parts = (rule_text[start:end] for start, end in sentences(rule_text))
    kept = (p for p in parts if not (any(_has(p, name) for name in names) or word_runs([p]) & quoted))
    return "".join(kept).strip()


def _has(sentence: str, name: str) -> bool:
    found = ground(sentence, name)
    # "US" and "Turkey" are names, where "us" and "turkey" are not.
    return found is not None and (found.text == name or name.islower() or " " in name)
