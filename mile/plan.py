"""Splits the labels, and lays out the phases of a training run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from random import Random

from rolecall.core.documents import Mention
from rolecall.core.scoring import FEWEST_FOR_INTERVAL
from rolecall.mile.instances import digest
from rolecall.mile.passages import Passage
from rolecall.mile.settings import MileSettings, Selection

FEWEST_TO_SPLIT = 20
"""Events. With fewer, a held-out score says next to nothing."""

_CROSS_VALIDATION_TOKENS = 25_000
"""Up to this many tokens an epoch, training several models is cheap enough."""

_MOST_EPOCHS = 8


@dataclass(frozen=True)
class Phase:
    """One schedule of training. Events are numbered by their place in the labels."""

    name: str
    events: list[int]
    epochs: int
    selection: Selection
    held_out: list[int]
    """Events that this phase must not see, even as instances."""
    fresh: bool = False
    """Starts again from the pretrained weights."""
    frozen_encoder: bool = False
    stops_early: bool = False
    predicts: bool = False
    """Ends by predicting the held-out events."""
    rate: float = 1.0
    """Scales every learning rate."""


def plan(
    labelled: Sequence[Mention], passages: Sequence[list[Passage]], settings: MileSettings, scored: int
) -> list[Phase]:
    """Only the first `scored` events may be held out."""
    steps = ceil(sum(map(len, passages)) / settings.batch_size)
    epochs = max(settings.epochs, min(ceil(settings.fewest_steps / steps), _MOST_EPOCHS))
    everything, random = list(range(len(labelled))), Random(settings.seed)
    texts = [digest(mention) for mention in labelled]
    documents = _documents(texts[:scored], random)

    def stages(name: str, held_out: list[int], *, stops_early: bool = False) -> list[Phase]:
        hidden = {texts[event] for event in held_out}  # An unscored event may repeat a held-out text.
        events = [event for event in everything if texts[event] not in hidden]
        phases = [Phase(name, events, epochs, settings.selection, held_out, True, stops_early=stops_early)]
        if settings.retrieval and settings.second_stage_epochs:
            second = (f"{name}, stage 2", events, settings.second_stage_epochs, settings.second_selection)
            phases.append(Phase(*second, held_out, frozen_encoder=True, rate=0.3))
        return [*phases[:-1], replace(phases[-1], predicts=bool(held_out))]

    if not settings.validation or scored < FEWEST_TO_SPLIT or len(documents) < FEWEST_FOR_INTERVAL:
        return stages("training", [])
    if settings.folds > 1 and sum(len(p.ids) for own in passages for p in own) <= _CROSS_VALIDATION_TOKENS:
        # Dealing documents out in order of type gives each fold its share of each type.
        documents.sort(key=lambda events: labelled[events[0]].event.type)
        count = min(settings.folds, len(documents))
        folds = [[event for events in documents[fold::count] for event in events] for fold in range(count)]
        tried = [stages(f"fold {number} of {count}", fold) for number, fold in enumerate(folds, 1)]
        return [phase for phases in tried for phase in phases] + stages("training", [])

    wanted = max(settings.validation * len(labelled), min(FEWEST_TO_SPLIT, len(labelled) / 3))
    held_out: list[int] = []
    for events in documents:
        if len(held_out) < wanted and len(held_out) + len(events) <= scored / 2:
            held_out += events
    phases = stages("training", held_out, stops_early=True)
    if settings.refit:
        # The held-out events come twice, to catch up with the rest.
        name = "training on all the labels"
        phases.append(Phase(name, everything + held_out, 1, settings.final_selection, [], rate=0.5))
    return phases


def _documents(texts: Sequence[str], random: Random) -> list[list[int]]:
    """The events of each distinct text, in random order."""
    by_text = defaultdict(list)
    for number, text in enumerate(texts):
        by_text[text].append(number)
    return random.sample(list(by_text.values()), len(by_text))
