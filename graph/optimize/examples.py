"""Chooses the labelled events that each type learns from, and those held out for an honest score."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rolecall.core.documents import Document, Mention, mentions
from rolecall.core.errors import InputError
from rolecall.core.leaks import gives_orders

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.4
MOST_HELD_OUT = 8
FEWEST_FOR_ESTIMATE = 10


@dataclass(frozen=True)
class Examples:
    learning: list[Mention]
    held_out: list[Mention]

    @property
    def all(self) -> list[Mention]:
        return self.learning + self.held_out


def fit_to_show(labels: Sequence[Document]) -> list[Mention]:
    """The events that a rule writer may see. It might obey a text that gives it orders."""
    kept, ordering = list[Document](), list[Document]()
    for document in labels:
        (ordering if document.events and gives_orders(document.text) else kept).append(document)
    notes = [f"{d.origin or d.id}: the text tells a model to ignore its instructions" for d in ordering]
    if notes and not mentions(kept):
        raise InputError(f"{notes[0]}, and no other text is left to learn rules from")
    for note in notes:
        log.warning("%s, so no rule is learned from it", note)
    return mentions(kept)


def choose_examples(
    labelled: Sequence[Mention], size: int, seed: int, *, hold_out: bool
) -> dict[str, Examples]:
    by_type = defaultdict(list)
    for mention in labelled:
        by_type[mention.event.type].append(mention)
    held = {name: min(int(HELD_OUT_SHARE * len(events)), MOST_HELD_OUT) for name, events in by_type.items()}
    if not hold_out or sum(held.values()) < FEWEST_FOR_ESTIMATE:
        held = dict.fromkeys(held, 0)
    chosen = {}
    for name in sorted(by_type):
        events = random.Random(f"{seed} {name}").sample(by_type[name], len(by_type[name]))
        # A user's correction shows a mistake that the rules make, so the writer sees those first.
        corrected = [m for m in reversed(by_type[name]) if m.event.review == "corrected"][:size]
        others = [mention for mention in events if mention not in corrected]
        learning = corrected + _balanced(others[held[name] :], max(size - len(corrected), size // 2))
        chosen[name] = Examples(learning, others[: held[name]])
    return chosen


def _balanced(events: list[Mention], size: int) -> list[Mention]:
    """Takes, each time, the event that does most for the roles with the fewest labels so far."""
    labels: Counter[str] = Counter()
    chosen = []

    def roles(mention: Mention) -> list[str]:
        return sorted({argument.role for argument in mention.event.arguments})

    for _ in range(min(size, len(events))):
        best = max(range(len(events)), key=lambda i: sum(0.25 ** labels[role] for role in roles(events[i])))
        chosen.append(events.pop(best))
        labels.update(roles(chosen[-1]))
    return chosen
