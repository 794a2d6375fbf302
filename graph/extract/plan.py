"""Who does what in an extract run. Everything that decides a result, apart from the document, is here."""

from collections import defaultdict
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

from rolecall.agents.extractor import demonstrates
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
from rolecall.memory.rule_store import RuleStore
from rolecall.mile.detection.manifest import read_manifest, types_without_triggers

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

    def basis(self, document: Document) -> str:
        """Equal for two documents only if their results must be."""
        return fingerprint(
            self._filling, self._finding if document.events is None else None, document.to_json()
        )

    @cached_property
    def _finding(self) -> str:
        return fingerprint(self.finders)

    @cached_property
    def _filling(self) -> str:
        strategy, llm = self.strategy, self.llm
        by_mile = self.mile_version and (
            self.mile_version,
            strategy.types,
            strategy.rules_for_mile(self.rules),
        )
        prompts = self.method, self.rules, self.rule_versions, self.demonstrations
        by_llm = llm and (llm.identity, llm.radius, llm.context, prompts)
        certainty = strategy.certainty if self.using == "both" else None
        return fingerprint(
            version("rolecall"),
            self.using,
            self.event_schema,
            by_mile,
            by_llm,
            certainty,
            strategy.calibration,
        )


def _stamp(models: Path) -> str:
    """Changes with the model and with its instances, and is known without loading either."""
    files = sorted(path for pattern in _MODEL_FILES for path in models.glob(pattern))
    return fingerprint([(str(f.relative_to(models)), f.stat().st_size, f.stat().st_mtime_ns) for f in files])
