"""MILE, as the rule writer consults it."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from langchain_core.tools import BaseTool

from rolecall.core.documents import Mention
from rolecall.core.errors import RolecallError
from rolecall.core.evidence import Prediction
from rolecall.graph.strategy import mile_folder
from rolecall.graph.training import MileReport
from rolecall.mile.results import TrainingReport
from rolecall.tools.mile_extract import mile_tool


class Adviser:
    """Trains on first use, so that a run that cannot reach its LLM fails before the wait."""

    def __init__(self, project: Path, train: Callable[[], MileReport], identity: str) -> None:
        self._project, self._train = project, train
        self.identity = identity
        self.problem = ""
        self._lock = threading.Lock()

    @cached_property
    def report(self) -> MileReport | None:
        """None if it could not be trained. Rules can be learned without it."""
        try:
            return self._train()
        except RolecallError as error:
            self.problem = str(error)
            return None

    @property
    def training(self) -> TrainingReport | None:
        return self.report.training if self.report else None

    @cached_property
    def _tool(self) -> BaseTool:
        from rolecall.mile.predictor import Predictor

        return mile_tool(Predictor.load(mile_folder(self._project)))

    def answers(self, events: Sequence[Mention]) -> tuple[list[Prediction], bool]:
        """And whether they come from models that had not trained on these events, which say more."""
        with self._lock:
            assert self.training
            found = {f"{h.document_id}#{h.event_index}": h.prediction for h in self.training.held_out}
            unseen = all(mention.key in found for mention in events)
            if not unseen:
                documents = {mention.document.id: mention.document for mention in events}
                found = self._tool.invoke({"documents": list(documents.values())})
        return [found[mention.key] for mention in events], unseen
