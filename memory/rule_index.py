"""The ChromaDB rule memory: the record's current rules, searchable by meaning."""

import re
import shutil
import sqlite3
from collections.abc import Sequence
from itertools import islice
from typing import Any

from filelock import FileLock

from rolecall.core.fingerprint import fingerprint
from rolecall.memory.embedding import embed
from rolecall.memory.record import Record
from rolecall.memory.rule_store import RuleStore, RuleVersion


class Match(RuleVersion):
    similarity: float


def subject(event_type: str, role: str) -> str:
    """A role in words, the same for stored rules and for queries."""
    return re.sub(r"[._]", " ", f"{role} of {event_type}")


class RuleIndex:
    """Embedded Chroma is unsafe across processes, so each use opens it under a lock and catches it up."""

    def __init__(self, record: Record) -> None:
        self._store = RuleStore(record)
        self._folder = record.folder / "chroma"
        self._lock = FileLock(record.folder / ".chroma.lock")

    def sync(self) -> None:
        self.search([], 0)

    def search(self, queries: Sequence[str], count: int) -> list[list[Match]]:
        """For each query, the nearest current rules, best first."""
        versions = {fingerprint(v.version, _document(v)): v for v in self._store.current()}
        if not versions:
            return [[] for _ in queries]
        from chromadb.api.client import Client
        from chromadb.errors import ChromaError

        with self._lock:
            try:
                return self._search(versions, queries, count)
            except (ChromaError, sqlite3.DatabaseError, ValueError):
                # The index holds nothing that the record lacks, so a damaged one is built again.
                Client.clear_system_cache()
                shutil.rmtree(self._folder, ignore_errors=True)
                return self._search(versions, queries, count)

    def _search(
        self, versions: dict[str, RuleVersion], queries: Sequence[str], count: int
    ) -> list[list[Match]]:
        import chromadb

        # Stated in full, since Chroma would take these from the environment or a .env file.
        settings = chromadb.config.Settings(
            anonymized_telemetry=False, chroma_api_impl="chromadb.api.rust.RustBindingsAPI"
        )
        client: Any = chromadb.PersistentClient(self._folder, settings)
        with client:
            rules = client.get_or_create_collection(
                "rules", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
            )
            stored = set(rules.get(include=[])["ids"])
            if stale := stored - versions.keys():
                rules.delete(list(stale))
            missing = (name for name in versions if name not in stored)
            while names := list(islice(missing, client.get_max_batch_size())):
                documents = [_document(versions[name]) for name in names]
                labels = [versions[name].model_dump(include={"type", "role", "version"}) for name in names]
                rules.add(names, embeddings=embed(documents), documents=documents, metadatas=labels)
            if not queries:
                return []
            found = rules.query(embed(queries), n_results=min(count, len(versions)), include=["distances"])
        return [
            [
                Match(**dict(versions[name]), similarity=round(1 - far, 3))
                for name, far in zip(*hits, strict=True)
            ]
            for hits in zip(found["ids"], found["distances"], strict=True)
        ]


def _document(version: RuleVersion) -> str:
    return " ".join([f"{subject(version.type, version.role)}:", *version.rule.prose.values()])
