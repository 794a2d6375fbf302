"""Who does what in an extract run. Everything that decides a result, apart from the document, is here."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from rolecall.agents.extractor import demonstrates
from rolecall.agents.finder_prompts import listed_types
from rolecall.agents.llm.providers import Llm
from rolecall.core.demonstrations import Demonstrations
from rolecall.core.documents import Document
from rolecall.core.fingerprint import fingerprint
from rolecall.core.rules import RuleSet
from rolecall.core.schema import Schema
from rolecall.graph.strategy import Strategy, System, mile_folder
from rolecall.memory.demonstrations import DemonstrationStore
from rolecall.memory.labels import LabelStore
from rolecall.memory.record import Record
from rolecall.memory.results import ResultStore
from rolecall.memory.rule_store import RuleStore
from rolecall.mile.detection.manifest import read_manifest, types_without_triggers

_VERSION = version("rolecall")
_MODEL_FILES = ("mile.json", "model-*/*.safetensors")


class Finders(BaseModel):
    """The event types that each one looks for, in documents that list no events."""

    detector: list[str] = []
    detector_version: str | None = None
    llm: list[str] = []
    without_triggers: list[str] = []
    """Those of the LLM's types that a whole document has or lacks."""

    @classmethod
    def of(cls, record: Record, schema: Schema, *, detector: bool, llm: bool) -> "Finders":
        """A detector that is wanted and trained takes the types that it knows. The LLM takes the rest."""
        manifest = read_manifest(mile_folder(record.folder)) if detector else None
        known = [name for name in manifest.report.types if name in schema.types] if manifest else []
        rest = [name for name in schema.types if name not in known] if llm else []
        untriggered = types_without_triggers(LabelStore(record).all() if rest else [], schema)
        return cls(
            detector=known,
            detector_version=manifest and manifest.fingerprint,
            llm=rest,
            without_triggers=[name for name in rest if name in untriggered],
        )


class Plan(BaseModel):
    using: System
    """With `mile` and an LLM, the LLM takes only the types that MILE had no labels for."""
    event_schema: Schema
    finders: Finders
    llm: Llm | None
    method: str | None
    strategy: Strategy
    rules: RuleSet
    rule_versions: dict[str, dict[str, int]]
    demonstrations: Demonstrations
    demonstrations_version: int
    models: Path
    mile_version: str | None

    @classmethod
    def of(cls, record: Record, schema: Schema, using: System, finders: Finders, llm: Llm | None) -> "Plan":
        store, versions = RuleStore(record), defaultdict[str, dict[str, int]](dict)
        for current in store.current():
            versions[current.type][current.role] = current.version
        models = mile_folder(record.folder).resolve()
        method, shown = record.setting("method"), DemonstrationStore(record)
        shown_version = shown.version if llm and demonstrates(llm, method == "paper") else 0
        return cls(
            using=using,
            event_schema=schema,
            finders=finders,
            llm=llm,
            method=method,
            strategy=Strategy.of(record).for_llm(llm.name if llm else None),
            rules=store.rules(),
            rule_versions=versions,
            demonstrations=shown.get(shown_version),
            demonstrations_version=shown_version,
            models=models,
            mile_version=None if using == "llm" else _stamp(models),
        )

    @property
    def settings(self) -> dict[str, object]:
        """What the run log keeps."""
        return {
            "with": self.using,
            "llm": self.llm and self.llm.name,
            "window": self.llm and self.llm.radius,
            "method": self.method,
            "schema": self.event_schema.model_dump(),
            "demonstrations": self.demonstrations_version,
            "calibrated": list(self.strategy.calibration),
        }

    def basis(self, document: Document, types: Iterable[str]) -> str:
        """A fingerprint of all that decides the document's result, if its events are of these types."""
        finding = self._finding if document.events is None else None
        return fingerprint(
            _VERSION, document.to_json(), finding, [self._filling(t) for t in sorted({*types})]
        )

    def producer(self, store: ResultStore, document: Document) -> int | None:
        """The run that has already done this very work. The same search finds the same types again."""
        earlier = store.reusable(document.id)
        return next((run for run, basis, types in earlier if basis == self.basis(document, types)), None)

    @cached_property
    def identity(self) -> str:
        """A fingerprint of all that decides any result."""
        return fingerprint(_VERSION, self._finding, list(self._fillings.values()))

    @cached_property
    def _finding(self) -> str:
        sought = {name: self.event_schema.types[name] for name in self.finders.llm}
        return fingerprint(self.finders, sought and (self._reader, listed_types(sought)))

    def _filling(self, name: str) -> str:
        return self._fillings.get(name) or self._fingerprint_of(name)

    @cached_property
    def _fillings(self) -> dict[str, str]:
        return {name: self._fingerprint_of(name) for name in self.event_schema.types}

    def _fingerprint_of(self, name: str) -> str:
        """Only the models that answer for this type count, and only what they are shown of it."""
        strategy, kind, rules = self.strategy, self.event_schema.types.get(name), self.rules.get(name, {})
        asks_llm = self.llm and kind and not (self.using == "mile" and name in strategy.types)
        asks_mile = self.using != "llm" and (name in strategy.types or not asks_llm)
        checks = {
            role: r.checks for role, r in strategy.rules_for_mile({name: rules})[name].items() if r.checks
        }
        by_mile = self.mile_version, checks, strategy.calibration.get("mile")
        by_llm = (
            self._reader,
            self.method,
            kind and kind.model_dump(exclude={"roles": {"__all__": {"type"}}}),
            rules,
            self.rule_versions.get(name),
            self.demonstrations.get(name),
            strategy.calibration.get("llm"),
        )
        return fingerprint(
            name,
            by_mile if asks_mile else None,
            by_llm if asks_llm else None,
            strategy.certainty if asks_mile and asks_llm else None,
        )

    @property
    def _reader(self) -> object:
        return self.llm and (self.llm.identity, self.llm.radius, self.llm.context)


def _stamp(models: Path) -> str:
    """Changes with the model and with its instances, and is known without loading either."""
    files = sorted(path for pattern in _MODEL_FILES for path in models.glob(pattern))
    return fingerprint([(str(f.relative_to(models)), f.stat().st_size, f.stat().st_mtime_ns) for f in files])
