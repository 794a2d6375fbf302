"""What `--with auto` does in a project, and how MILE and the LLM share the work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rolecall.core.calibration import Calibration, Outcome
from rolecall.core.documents import Argument
from rolecall.core.rules import Rule, RuleSet
from rolecall.core.scoring import Score
from rolecall.memory.record import Record

System = Literal["llm", "mile", "both"]


class Strategy(BaseModel):
    best: System = "llm"
    why: str = "no model is trained"
    scores: dict[System, Score] = {}
    """Arg-C of each system that was tried on the same events."""
    mile_f1: float | None = None
    llm_f1: float | None = None
    """Each side's own latest estimate, for when they have not met on the same events."""
    mile_f1_high: float | None = None
    """The top of MILE's interval. The LLM costs more and its estimate flatters it, so it must pass this."""
    llm: str | None = None
    """The LLM that was scored."""
    types: list[str] = []
    """The types that MILE had labels for. Unless only MILE is asked for, the LLM takes the others."""
    certainty: float = 0.5
    """With both, an event that MILE is less certain of goes to the LLM."""
    mile_checks: dict[str, dict[str, list[str]]] = {}
    """By type and role, the rules' checks that also help MILE."""
    calibration: dict[str, Calibration] = {}
    """By the values' source, for each that had enough held-out labels."""
    basis: str = ""
    """A fingerprint of what was validated."""

    @classmethod
    def of(cls, record: Record) -> "Strategy":
        return cls.model_validate(record.setting("strategy") or {})

    def save(self, record: Record) -> "Strategy":
        record.remember("strategy", self.model_dump(mode="json"))
        return self

    def updated(self, **facts: object) -> "Strategy":
        """With these facts, and the choice made again from the two estimates."""
        new = self.model_copy(update=facts | {"scores": {}})
        if not new.types:
            return new
        if new.llm_f1 is None:
            new.best, new.why = "mile", "no rules have been learned"
        elif new.mile_f1 is None:
            new.best, new.why = "llm", "there are too few labels to compare it with MILE"
        else:
            high = new.mile_f1_high or new.mile_f1
            new.best = "mile" if high >= new.llm_f1 else "llm"
            new.why = (
                f"MILE's estimate is {new.mile_f1:.1f} (up to {high:.1f}), and the rules' is {new.llm_f1:.1f}"
            )
        return new

    def system_for(self, named_llm: str | None) -> System:
        """MILE has not been compared with another LLM, so naming one asks for it to be used."""
        return self.best if named_llm in (None, self.llm) else "llm"

    def for_llm(self, llm: str | None) -> "Strategy":
        """What was measured on one LLM says nothing of another."""
        others = {source: scale for source, scale in self.calibration.items() if source != "llm"}
        return self if llm == self.llm else self.model_copy(update={"calibration": others})

    def measured(
        self, source: str, held_out: Sequence[Outcome], rejected: Sequence[Outcome] = ()
    ) -> "Strategy":
        """With that source's confidence calibrated on these values, or not at all if they are too few."""
        scales = self.calibration | {source: Calibration.fit(held_out, rejected)}
        return self.model_copy(update={"calibration": {name: s for name, s in scales.items() if s}})

    def calibrated(self, arguments: list[Argument]) -> list[Argument]:
        """With each model's own probability replaced by how often such values were right."""
        return [scale.applied(a) if (scale := self.calibration.get(a.source or "")) else a for a in arguments]

    def rules_for_mile(self, rules: RuleSet) -> RuleSet:
        return {
            kind: {
                role: Rule(
                    checks=tuple(c for c in rule.checks if c in self.mile_checks.get(kind, {}).get(role, []))
                )
                for role, rule in roles.items()
            }
            for kind, roles in rules.items()
        }


def mile_folder(project: Path) -> Path:
    return project / "mile"
