"""The ChromaDB rule memory: the record's current rules, searchable by meaning."""

import re
import shutil
import sqlite3
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from filelock import FileLock

from rolecall.core.errors import RolecallError
from rolecall.core.fingerprint import fingerprint
from rolecall.memory import consent
from rolecall.memory.embedding import embed
from rolecall.memory.record import Record
from rolecall.memory.rule_store import RuleStore, RuleVersion

FOLDER = "chroma-rules"
"""Not `chroma`, which is where any other program's Chroma database goes by default."""
BORROWED = "borrowed_rules"
"""The setting that holds a team's rules, as they stood when an unfinished `optimize` began."""


class Match(RuleVersion):
    similarity: float = 0
    from_team: bool = False
    """Another project learned it, so `version` is that project's."""


def subject(event_type: str, role: str) -> str:
    """A role in words, the same for stored rules and for queries."""
    return re.sub(r"[._]", " ", f"{role} of {event_type}")


def document(version: RuleVersion) -> str:
    """The text that stands for a rule in the index."""
    return " ".join([f"{subject(version.type, version.role)}:", *version.rule.prose.values()])


def best_first(matches: Iterable[Match]) -> list[Match]:
    """Each rule once. Ties do not depend on the order in which rules were stored."""
    ranked = sorted(matches, key=lambda m: (-m.similarity, m.from_team, document(m), m.rule.checks))
    distinct: dict[object, Match] = {}
    for match in ranked:
        distinct.setdefault((match.type, match.role, match.rule.changed(locked=False)), match)
    return list(distinct.values())


class RuleIndex:
    """Embedded Chroma is unsafe across processes, so each use opens it under a lock and catches it up."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._folder = record.folder / FOLDER
        self._lock = FileLock(record.folder / ".chroma.lock")

    def sync(self) -> None:
        self.search([], 0)

    def search(self, queries: Sequence[str], count: int) -> list[list[Match]]:
        """For each query, the nearest current rules, best first."""
        own = {
            fingerprint(v.version, document(v)): Match(**dict(v)) for v in RuleStore(self._record).current()
        }
        borrowed = (self._record.setting(BORROWED) or {}).get("rules", [])
        versions = own | {fingerprint(rule): Match.model_validate(rule) for rule in borrowed}
        if not versions:
            return [[] for _ in queries]
        from chromadb.errors import ChromaError

        # The index holds nothing that the record lacks, so one that `sealed` drops is built again.
        try:
            with self._lock, consent.sealed(self._folder):
                try:
                    return self._search(versions, queries, count)
                finally:
                    # Chroma pads these files with whatever was in memory, which may be a key.
                    for graph in self._folder.glob("*/"):
                        shutil.rmtree(graph)
        except (ChromaError, sqlite3.DatabaseError, OSError, ValueError) as error:
            raise RolecallError(f"{self._folder}: cannot use the rule index: {error}") from None

    def _search(self, versions: dict[str, Match], queries: Sequence[str], count: int) -> list[list[Match]]:
        import chromadb

        # Stated in full, since Chroma would take these from the environment or a .env file.
        settings = chromadb.config.Settings(
            anonymized_telemetry=False, chroma_api_impl="chromadb.api.rust.RustBindingsAPI"
        )
        client: Any = chromadb.PersistentClient(self._folder, settings)
        with client:
            # Never synced, the vectors stay in Chroma's log, from which it builds its graph on opening.
            hnsw = {"space": "cosine", "sync_threshold": 10**9}
            rules = client.get_or_create_collection(
                "rules", embedding_function=None, configuration={"hnsw": hnsw}
            )
            stored = set(rules.get(include=[])["ids"])
            if stale := stored - versions.keys():
                rules.delete(list(stale))
            missing = (name for name in versions if name not in stored)
            while names := list(islice(missing, client.get_max_batch_size())):
                documents = [document(versions[name]) for name in names]
                labels = [versions[name].model_dump(include={"type", "role", "version"}) for name in names]
                rules.add(names, embeddings=embed(documents), documents=documents, metadatas=labels)
            if not queries:
                return []
            found = rules.query(embed(queries), n_results=min(count, len(versions)), include=["distances"])
        return [
            best_first(at_distance(versions[name], far) for name, far in zip(*hits, strict=True))
            for hits in zip(found["ids"], found["distances"], strict=True)
        ]


def at_distance(match: Match, cosine_distance: float) -> Match:
    return match.model_copy(update={"similarity": round(1 - cosine_distance, 3)})
