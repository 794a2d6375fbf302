"""From what a user asks of `extract` to a run: the input is checked and read, and the work is shared out."""

import logging
import textwrap
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

from rolecall import llm_choice
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import InputError
from rolecall.core.formats.inputs import Inputs
from rolecall.core.schema import Schema, spelling
from rolecall.extraction import Extraction
from rolecall.graph.extract.plan import Finders, Plan
from rolecall.graph.extract.ray_settings import Ray
from rolecall.graph.extract.spool import Spool
from rolecall.graph.progress import OnProgress, counter
from rolecall.graph.strategy import Strategy, System
from rolecall.memory.record import Record

if TYPE_CHECKING:
    from rolecall.graph.extract.estimate import Estimate
    from rolecall.graph.extract.run import Engine

log = logging.getLogger(__name__)

Caps = tuple[int | None, float | None]
"""The most tokens, and the most US dollars."""


@dataclass(frozen=True)
class Order:
    """What the user asked for. Making one refuses input that nothing could be extracted from."""

    inputs: Inputs
    schema: Schema
    using: System | Literal["auto", "teacher"]
    """`teacher` has the LLM fill in every event, but leaves finding them to whatever is better."""
    llm: Llm | None

    def __post_init__(self) -> None:
        advice = "Run `optimize` first, or give --schema"
        if self.inputs.given_types and not self.known_types:
            kind, origin = next(iter(self.inputs.given_types.items()))
            known = f"Known types: {', '.join(self.schema.types)}" if self.schema.types else advice
            raise InputError(f"{origin}: the event type {kind!r} is unknown. {known}")
        if self.inputs.without_events and not self.schema.types:
            raise InputError(f"There are no event types to look for. {advice}")

    @property
    def known_types(self) -> set[str]:
        return {name for given in self.inputs.given_types if (name := spelling(given, self.schema.types))}


def extract(
    record: Record,
    order: Order,
    engine: Literal["local", "ray"] | Ray,
    caps: Caps,
    on_progress: OnProgress,
) -> Extraction:
    from rolecall.graph.extract import run

    plan = _plan(record, order)
    with llm_choice.choose(record, order.llm) if plan.llm else nullcontext():
        runner, documents = _engine(engine, plan, caps), _read(order, on_progress)
        log, reused = run.extract(record, documents, plan, runner, Budget(*caps), on_progress)
    return Extraction(log, plan, run.results(record, log.run, documents), reused)


def estimate(record: Record, order: Order, on_progress: OnProgress) -> "Estimate":
    from rolecall.graph.extract.estimate import estimate

    plan = _plan(record, order)
    return estimate(record, _read(order, on_progress), plan)


def _plan(record: Record, order: Order) -> Plan:
    strategy, is_auto = Strategy.of(record), order.using == "auto"
    system: System = "llm"
    if order.using == "auto":
        system = strategy.system_for(order.llm.name if order.llm else None)
    elif order.using != "teacher":
        system = order.using

    def llm() -> Llm:
        return order.llm or llm_choice.remembered(record) or Llm()

    finders = Finders()
    if order.inputs.without_events:
        # The detector finds events better than a small local LLM, even where that LLM fills them better.
        detector = system != "llm" or (order.using != "llm" and llm().provider == "local")
        finders = Finders.of(record, order.schema, detector=detector, llm=order.using != "mile")
        _tell_gaps(record, order, finders)
    untrained = order.known_types - set(strategy.types)
    needs_llm = system != "mile" or finders.llm or (is_auto and untrained)
    return Plan.of(record, order.schema, system, finders, llm() if needs_llm else None)


def _tell_gaps(record: Record, order: Order, finders: Finders) -> None:
    if not (finders.detector or finders.llm):
        raise InputError(
            f"{record.folder} has no detector to find events with. Run `mile train` or `optimize` again"
        )
    if finders.detector and (
        unlabelled := [name for name in order.schema.types if name not in finders.detector]
    ):
        who = "The LLM looks for" if finders.llm else "With MILE alone, nothing looks for"
        log.warning("%s the types that have no labels: %s", who, textwrap.shorten(", ".join(unlabelled), 200))


def _engine(engine: Literal["local", "ray"] | Ray, plan: Plan, caps: Caps) -> "Engine":
    from rolecall.graph.extract.run import in_this_process

    if engine == "local":
        return in_this_process
    if engine != "ray" and not isinstance(engine, Ray):
        raise InputError(f"The engines are local and ray, not {engine!r}")
    if plan.llm and plan.llm.provider == "batch":
        raise InputError("A batch is answered elsewhere, so it takes the local engine")
    from rolecall.graph.extract.on_ray import on_ray

    return partial(on_ray, Ray() if engine == "ray" else engine, *caps)


def _read(order: Order, on_progress: OnProgress) -> Spool:
    """Every file is read once, before any model is."""
    documents, tick = Spool(), counter(on_progress, "extract", "reading", order.inputs.total)
    for document in order.inputs:
        documents.append(order.schema.respell([document])[0])
        tick()
    return documents
