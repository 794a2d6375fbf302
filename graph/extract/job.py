"""What the extract graph's nodes work with. Each model loads when it is first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rolecall.agents.extractor import Extractor
from rolecall.agents.finder import Finder
from rolecall.agents.llm.client import Client
from rolecall.core.documents import Document
from rolecall.core.evidence import Found, Result
from rolecall.graph.extract.plan import Plan
from rolecall.graph.extract.trace import Tally
from rolecall.graph.progress import OnProgress

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

    from rolecall.mile.detection.detector import Detector


@dataclass
class Job:
    plan: Plan
    client: Client | None
    keep: Callable[[list[Result]], None]
    on_step: Callable[[Tally], None]
    on_progress: OnProgress

    def detect(self, documents: Sequence[Document]) -> list[list[Found]]:
        if not (documents and self.plan.finders.detector):
            return [[] for _ in documents]
        return self._detector.find([document.text for document in documents])

    @cached_property
    def _detector(self) -> "Detector":
        from rolecall.mile.detection.detector import Detector

        return Detector(self.plan.models)

    @cached_property
    def mile(self) -> "BaseTool":
        from rolecall.mile.predictor import Predictor
        from rolecall.tools.mile_extract import mile_tool

        return mile_tool(Predictor.load(self.plan.models))

    @cached_property
    def finder(self) -> Finder:
        assert self.client
        finders, types = self.plan.finders, self.plan.event_schema.types
        return Finder(self.client, {name: types[name] for name in finders.llm}, finders.without_triggers)

    @cached_property
    def extractor(self) -> Extractor:
        assert self.client
        plan = self.plan
        return Extractor(
            self.client, plan.event_schema, plan.demonstrations, reasoning=plan.method == "paper"
        )
