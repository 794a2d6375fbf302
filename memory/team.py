"""A team's rule memory on a Chroma server.

This speaks Chroma's HTTP API. Its Python client waits for ever on a server that hangs, and builds whatever
embedding function the server names.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import ValidationError

from rolecall.core.errors import InputError, RolecallError
from rolecall.core.fingerprint import fingerprint
from rolecall.memory.consent import without_secrets
from rolecall.memory.embedding import embed
from rolecall.memory.rule_index import Match, at_distance, best_first, document
from rolecall.memory.rule_store import RuleVersion

if TYPE_CHECKING:
    from httpx2 import Client

TOKEN_VARIABLE = "ROLECALL_CHROMA_TOKEN"
COLLECTION = "rolecall-rules"
TIMEOUT = 15

_COLLECTIONS = "/api/v2/tenants/default_tenant/databases/default_database/collections"
_BATCH = 100
_LONGEST_ENTRY = 8000


class TeamMemory:
    """Each entry carries its project's `owner` mark, and a project writes only entries that carry its own."""

    def __init__(self, url: str, owner: str) -> None:
        try:
            address = urlsplit(url)
            is_address = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise InputError("--chroma-url takes an address such as http://127.0.0.1:8000")
        self._url, self._owner, self.name = url, owner, without_secrets(url)

    def check(self) -> None:
        """Raises unless a Chroma server answers. It writes nothing."""
        with self._client() as client:
            client.get("/api/v2/heartbeat").raise_for_status().json()["nanosecond heartbeat"]

    def publish(self, versions: Sequence[RuleVersion]) -> None:
        """Makes these the project's rules on the server."""
        entries = {fingerprint(self._owner, v.version, document(v)): v for v in versions}
        with self._client() as client:
            rules = _collection(client)
            stored = set(_post(client, f"{rules}/get", where={"owner": self._owner}, include=[])["ids"])
            missing = [name for name in entries if name not in stored]
            for start in range(0, len(missing), _BATCH):
                names = missing[start : start + _BATCH]
                vectors = embed([document(entries[name]) for name in names])
                labels = [{"owner": self._owner, "rule": _entry(entries[name])} for name in names]
                _post(client, f"{rules}/add", ids=names, embeddings=vectors, metadatas=labels)
            if stale := stored - entries.keys():
                _post(client, f"{rules}/delete", ids=sorted(stale))

    def search(self, queries: Sequence[str], count: int) -> list[list[Match]]:
        """For each query, the other projects' nearest rules, best first."""
        matches = []
        with self._client() as client:
            rules = _collection(client)
            for start in range(0, len(queries), _BATCH):
                found = _post(
                    client,
                    f"{rules}/query",
                    query_embeddings=embed(queries[start : start + _BATCH]),
                    n_results=count,
                    where={"owner": {"$ne": self._owner}},
                    include=["metadatas", "distances"],
                )
                hits = zip(found["metadatas"], found["distances"], strict=True)
                matches += [best_first(_matches(labels, distances)) for labels, distances in hits]
        return matches

    @contextmanager
    def _client(self) -> Iterator["Client"]:
        import httpx2

        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        try:
            with httpx2.Client(
                base_url=self._url,
                headers={"authorization": f"Bearer {token}"} if token else {},
                timeout=TIMEOUT,
                trust_env=urlsplit(self._url).hostname not in ("localhost", "127.0.0.1", "::1"),
            ) as client:
                yield client
            return
        # The libraries' own messages quote the whole address, or the token.
        except httpx2.HTTPStatusError as error:
            status = error.response.status_code
            problem = f"answered with status {status}"
            problem += f". Check {TOKEN_VARIABLE}" if status in (401, 403) else ""
        except httpx2.TimeoutException:
            problem = f"did not answer in {TIMEOUT} s"
        except (httpx2.HTTPError, httpx2.InvalidURL):
            problem = "could not be reached"
        except (ValueError, TypeError, LookupError, AttributeError):
            problem = "did not answer as Chroma 1.x does"
        raise RolecallError(f"The team's rule memory at {self.name} {problem}")


def _post(client: "Client", path: str, **body: object) -> Any:
    return client.post(path, json=body).raise_for_status().json()


def _collection(client: "Client") -> str:
    cosine = {"hnsw": {"space": "cosine"}}
    made = _post(client, _COLLECTIONS, name=COLLECTION, configuration=cosine, get_or_create=True)
    return f"{_COLLECTIONS}/{UUID(made['id'])}"


def _entry(version: RuleVersion) -> str:
    """Without the errors and examples behind the rule, which quote documents."""
    facts = version.model_dump(include={"type", "role", "origin", "version", "created"})
    shared = RuleVersion(**facts, rule=version.rule.changed(locked=False), parent=None, run=None)
    return shared.model_dump_json(exclude_defaults=True)


def _matches(labels: Sequence[Any], distances: Sequence[float]) -> Iterator[Match]:
    """Leaves out what this version cannot read, such as a rule with a newer version's check."""
    for label, distance in zip(labels, distances, strict=True):
        entry = str((label or {}).get("rule"))
        with suppress(ValidationError):
            if len(entry) <= _LONGEST_ENTRY:
                yield at_distance(
                    Match(**dict(RuleVersion.model_validate_json(entry)), from_team=True), distance
                )
