"""Takes each system through learning and extracting, and scores them on the same events."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from rolecall.agents.llm.providers import Llm
from rolecall.core import scoring
from rolecall.core.documents import Document, Event, Span, mentions
from rolecall.core.errors import InputError
from rolecall.core.evaluation import Comparison, evaluate
from rolecall.core.files import write_text
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema
from rolecall.evals.peers.loopback import completion, free_port, listening
from rolecall.evals.peers.relay import Call, Stage, relay
from rolecall.evals.peers.serving import at_address, served
from rolecall.evals.peers.task import System, Task
from rolecall.evals.sampling import of_types, stratified
from rolecall.graph.progress import OnProgress, Update

SYSTEMS = ("rolecall", "rolecall-auto", "langextract", "dspy", "paper", "gepa")
_SLOW = ("paper", "gepa")
_BUILDS_ON = {"rolecall-auto": "rolecall"}
_LEARNED, _DONE = "learned", "done.json"


class Row(BaseModel):
    system: str
    version: str
    types: int
    events: int
    f1: float
    """Arg-C on exact offsets."""
    f1_interval: tuple[float, float] | None
    against_rolecall: Comparison | None
    seconds_per_event: float
    seconds_interval: tuple[float, float] | None
    """From resampling the calls. It does not cover the noise of the machine."""
    prompt_tokens: int
    cached_tokens: int
    """The part of `prompt_tokens` that the server did not read again."""
    output_tokens: int
    """All three are for extracting the whole sample."""
    optimizer_tokens: int
    failed: int


class _Done(BaseModel):
    seconds: float
    calls: list[Call]
    results: list[Document]


def run(
    labels: Sequence[Document],
    test: Sequence[Document],
    llm: Llm,
    ours: Mapping[str, System],
    folder: Path,
    *,
    systems: Sequence[str] = SYSTEMS,
    limit: int | None = None,
    types: int | None = None,
    slow_types: int | None = None,
    on_progress: OnProgress = lambda _: None,
) -> list[Row]:
    """`paper` and `gepa` get only `slow_types` types, and `rolecall` is then run on those as well.

    The front door supplies `ours`, since the API is above this layer.
    """
    if unknown := [name for name in systems if name not in SYSTEMS]:
        raise InputError(f"no system is named {unknown[0]!r}; choose from {', '.join(SYSTEMS)}")
    if llm.provider == "batch":
        raise InputError("A batch is answered elsewhere, so it cannot be timed. Give another --llm")
    if llm.provider == "ollama":
        raise InputError(
            f"All systems must meet Ollama's OpenAI-style API. "
            f"Give --llm vllm:{llm.model} --base-url {llm.address}"
        )
    versions = {name: _version(name) for name in systems}
    if not llm.is_remote:
        _version("gguf")
    schema = Schema().covering(labels)
    known = of_types(schema.respell(test), schema.types)
    if not known:
        raise InputError("The events to score have none of the labelled types")
    sizes = Counter(mention.event.type for mention in mentions(known))
    largest = sorted(sizes, key=lambda name: (-sizes[name], name))[:types]
    sample = stratified(of_types(known, largest), limit)
    sampled = [name for name in largest if of_types(sample, [name])]

    contests = [(sampled, list(systems))]
    if slow_types and slow_types < len(sampled) and set(systems) & set(_SLOW):
        fast = [name for name in systems if name not in _SLOW]
        slow = [name for name in systems if name in (*_SLOW, "rolecall")]
        contests = [(sampled, fast), (sampled[:slow_types], slow)]
    rows = []
    for kinds, names in contests:
        examples = of_types(schema.respell(labels), kinds)
        place = folder / f"peers-{fingerprint(llm.identity, llm.radius, _content(examples))[:8]}"
        contest = _Contest(llm, ours, examples, of_types(sample, kinds), place, on_progress)
        rows += contest.rows({name: versions[name] for name in names})
    return rows


@dataclass(frozen=True)
class _Contest:
    """Systems that learn from the same labels and are scored on the same events."""

    llm: Llm
    ours: Mapping[str, System]
    labels: list[Document]
    gold: list[Document]
    folder: Path
    on_progress: OnProgress

    def rows(self, versions: Mapping[str, str]) -> list[Row]:
        done = {name: (self._learn(name), self._extract(name)) for name in versions}
        rows, events = [], len(mentions(self.gold))
        for name, (learning, extraction) in done.items():
            beside = done["rolecall"][1].results if "rolecall" in done and name != "rolecall" else None
            scores, calls = evaluate(self.gold, extraction.results, beside), extraction.calls
            rows.append(
                Row(
                    system=name,
                    version=versions[name],
                    types=len({mention.event.type for mention in mentions(self.gold)}),
                    events=events,
                    f1=scores.arg_c.f1,
                    f1_interval=scores.arg_c.interval,
                    against_rolecall=scores.comparison,
                    seconds_per_event=round(extraction.seconds / events, 4),
                    seconds_interval=_interval(extraction.seconds / events, calls),
                    prompt_tokens=sum(call.prompt_tokens for call in calls),
                    cached_tokens=sum(call.cached_tokens for call in calls),
                    output_tokens=sum(call.output_tokens for call in calls),
                    optimizer_tokens=sum(call.prompt_tokens + call.output_tokens for call in learning),
                    failed=scores.failed_documents,
                )
            )
        return rows

    def _learn(self, name: str) -> list[Call]:
        folder, calls = self.folder / name / "learning", []
        if base := _BUILDS_ON.get(name):
            calls = self._learn(base)
            self._hand_on(base, folder)
        return calls + self._once(name, "learning", folder, self._system(name).learn).calls

    def _extract(self, name: str) -> _Done:
        folder, system = (
            self.folder / name / f"sample-{fingerprint(_content(self.gold))[:8]}",
            self._system(name),
        )
        inputs = [_unanswered(document) for document in self.gold]
        if not (folder / _DONE).exists():
            self._warm_up(name)
            self._hand_on(name, folder)
        return self._once(name, "extracting", folder, lambda task: system.extract(task, inputs))

    def _warm_up(self, name: str) -> None:
        """One event that the LLM never sees, so that importing libraries is in no system's time."""
        text, kind = "It happened in Lima.", mentions(self.gold)[0].event.type
        document = Document(id="warm-up", text=text, events=[Event(type=kind, trigger=Span.of(text, 3, 11))])
        with (
            tempfile.TemporaryDirectory() as scratch,
            listening(lambda *_: (HTTPStatus.OK, completion({})), self._port()) as address,
        ):
            self._hand_on(name, Path(scratch))
            self._system(name).extract(self._task(at_address(self.llm, address), Path(scratch)), [document])

    def _task(self, llm: Llm, folder: Path) -> Task:
        return Task(llm, Schema().covering(self.labels), self.labels, folder / _LEARNED)

    def _hand_on(self, name: str, folder: Path) -> None:
        """Each stage works in a copy of what was learned, so it finds no other's replies in a cache."""
        if not (folder / _LEARNED).exists():
            shutil.copytree(
                self.folder / name / "learning" / _LEARNED, folder / "partial", dirs_exist_ok=True
            )
            (folder / "partial").rename(folder / _LEARNED)

    def _once(
        self, name: str, doing: str, folder: Path, work: Callable[[Task], list[Document] | None]
    ) -> _Done:
        if not (folder / _DONE).exists():
            self.on_progress(Update(name, doing))
            (folder / _LEARNED).mkdir(parents=True, exist_ok=True)
            with served(self.llm) as llm:
                stage = Stage(folder / "calls", lambda calls: self.on_progress(Update(name, doing, calls)))
                with relay(llm, stage, self._port()) as relayed:
                    results = work(self._task(relayed, folder))
                    done = _Done(seconds=stage.clock, calls=stage.calls, results=results or [])
            write_text(folder / _DONE, done.model_dump_json())
        return _Done.model_validate_json((folder / _DONE).read_bytes())

    def _port(self) -> int:
        """The relay keeps its port, since our projects know an LLM by its address."""
        record = self.folder / "port"
        if not record.exists():
            write_text(record, str(free_port()))
        return int(record.read_bytes())

    def _system(self, name: str) -> System:
        if name == "langextract":
            from rolecall.evals.peers.with_langextract import LangExtract

            return LangExtract()
        if name in ("dspy", "gepa"):
            from rolecall.evals.peers.with_dspy import FewShot, Gepa

            return FewShot() if name == "dspy" else Gepa()
        return self.ours[name]


def _version(name: str) -> str:
    try:
        return version("rolecall" if name in ("rolecall", "rolecall-auto", "paper") else name)
    except PackageNotFoundError:
        raise InputError(f"The benchmark needs {name}: pip install '.[peers]'") from None


def _content(documents: Sequence[Document]) -> list[object]:
    return [document.to_json() for document in documents]


def _unanswered(document: Document) -> Document:
    events = [event.model_copy(update={"arguments": []}) for event in document.events or []]
    return document.model_copy(update={"events": events})


def _interval(seconds_per_event: float, calls: Sequence[Call]) -> tuple[float, float] | None:
    if len(calls) < scoring.FEWEST_FOR_INTERVAL:
        return None
    seconds = np.array([call.seconds for call in calls])
    means = np.random.default_rng(0).choice(seconds, (scoring.RESAMPLES, len(seconds))).mean(axis=1)
    return scoring.interval(means / seconds.mean() * seconds_per_event)
