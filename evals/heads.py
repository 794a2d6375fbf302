"""Head words from a dependency parser, for Head F1."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from rolecall.core.documents import Argument, Document
from rolecall.core.errors import InputError
from rolecall.core.scoring import Identity

PARSER = "en_core_web_sm"


def head_identities(documents: Sequence[Document]) -> list[Identity]:
    """For each document, what makes two spans the same: the word that heads them in its parse."""
    try:
        import spacy

        parser = spacy.load(PARSER, enable=["tok2vec", "parser"])
    except (ImportError, OSError):
        raise InputError(
            f"Head F1 needs a parser: pip install '.[head]', then python -m spacy download {PARSER}"
        ) from None
    return [partial(_head, parse) for parse in parser.pipe(document.text for document in documents)]


def _head(parse: Any, argument: Argument) -> Hashable:
    words = parse.char_span(argument.start, argument.end, alignment_mode="expand") if argument.text else None
    return words.root.i if words else None
