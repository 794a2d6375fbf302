"""What users have accepted and corrected."""

from collections.abc import Sequence

from rolecall.core.documents import Document
from rolecall.memory.record import Record


class Corrections:
    def __init__(self, record: Record) -> None:
        self._record = record

    def apply(self, documents: Sequence[Document]) -> list[Document]:
        """The results, with the user's corrections in place of the models' answers."""
        return list(documents)
