"""Holds any number of documents in little memory."""

import weakref
from collections.abc import Iterable, Iterator
from os import SEEK_END
from tempfile import SpooledTemporaryFile

from rolecall.core.documents import Document

_BYTES_IN_MEMORY = 1 << 20


class Spool:
    """The documents go to a file with no name, so nothing is left behind however the process ends."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count = 0
        for document in documents:
            self.append(document)

    def append(self, document: Document) -> None:
        self._file.seek(0, SEEK_END)
        self._file.write(document.dump())
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Document]:
        position = 0
        for _ in range(self._count):
            self._file.seek(position)
            line = self._file.readline()
            position += len(line)
            yield Document.model_validate_json(line)
