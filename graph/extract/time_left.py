"""Tells how far a job is, and how long the rest will take."""

import time
from collections.abc import Iterable
from datetime import timedelta

from rolecall.core.documents import Document
from rolecall.graph.progress import OnProgress, Update

_SECONDS_BETWEEN_LINES = 30


class TimeLeft:
    """Work is measured in characters, since one document may be a thousand times as long as the next."""

    def __init__(self, on_progress: OnProgress) -> None:
        self._on_progress = on_progress
        self._documents = self._documents_done = self._work_left = self._work_timed = 0
        self._told = time.monotonic()
        self._started: float | None = None

    def expect(self, document: Document) -> None:
        self._documents += 1
        self._work_left += _work(document)

    def done(self, documents: Iterable[Document]) -> None:
        sizes, now, note = list(map(_work, documents)), time.monotonic(), "documents"
        self._documents_done += len(sizes)
        self._work_left -= sum(sizes)
        if self._started is not None and self._work_left:
            self._work_timed += sum(sizes)
            left = timedelta(seconds=round((now - self._started) / self._work_timed * self._work_left))
            note = f"{self._documents_done:,} of {self._documents:,} documents, about {left} left"
            if now - self._told >= _SECONDS_BETWEEN_LINES:
                self._told = now
                self._on_progress(Update("extract", note, is_result=True))
        elif sizes:
            self._started = now  # The first chunk also waits for the models to load.
        self._on_progress(Update("extract", note, self._documents_done, self._documents))


def _work(document: Document) -> int:
    return len(document.text) + 1
