"""A project's part in a team's rule memory: what it borrows for a run, and what it gives."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import uuid4

from rolecall.core import leaks
from rolecall.core.documents import Document, mentions
from rolecall.core.errors import InputError, RolecallError
from rolecall.core.fingerprint import fingerprint
from rolecall.core.schema import Schema
from rolecall.memory import consent
from rolecall.memory.labels import LabelStore
from rolecall.memory.record import Record
from rolecall.memory.rule_index import BORROWED, Match, best_first, subject
from rolecall.memory.rule_store import RuleStore, RuleVersion
from rolecall.memory.team import TeamMemory

log = logging.getLogger(__name__)

_URL, _MARK = "chroma_url", "team_mark"
_BORROWED_A_ROLE = 6


def is_on(record: Record) -> bool:
    return bool(record.setting(_URL))


def team_of(record: Record, url: str | None = None) -> TeamMemory | None:
    """The server that is named, which is remembered if it answers; or else the remembered one."""
    if url is not None:
        team = TeamMemory(url, _owner(record))
        team.check()
        record.remember(_URL, consent.agree(record.folder, "chroma", url))
        return team
    if not (stored := record.setting(_URL)):
        return None
    if not (agreed := consent.agreed(record.folder, "chroma", stored)):
        raise InputError(
            f"{record.folder} is set to share rules at {consent.without_secrets(stored)}, which you have not "
            "chosen on this machine. Run `rules share --chroma-url URL` once, or `rules share --stop`"
        )
    return TeamMemory(agreed, _owner(record))


def share(record: Record, url: str | None = None) -> int:
    if not (team := team_of(record, url)):
        raise InputError(f"{record.folder} has no team's server yet. Give --chroma-url")
    return _publish(record, team, LabelStore(record).all())


def search(record: Record, query: str, count: int) -> list[Match]:
    team = team_of(record)
    try:
        return team.search([query], count)[0] if team else []
    except RolecallError as error:
        log.warning("%s, so only this project's rules were searched.", error)
        return []


def stop(record: Record) -> None:
    """The server is forgotten even if it is down, or was never agreed to."""
    stored = record.setting(_URL)
    record.remember(_URL, None)
    record.remember(BORROWED, None)
    if stored and (agreed := consent.agreed(record.folder, "chroma", stored)):
        try:
            TeamMemory(agreed, _owner(record)).publish([])
        except RolecallError as error:
            raise RolecallError(
                f"{error}. This project no longer uses it, but the rules that it shared are still there"
            ) from None


@contextmanager
def with_team(record: Record, url: str | None, schema: Schema, labels: Sequence[Document]) -> Iterator[None]:
    """Around a run: borrows the team's nearest rules before it, and shares the project's after it."""
    if not (team := team_of(record, url)):
        yield
        return
    _borrow(record, team, schema)
    yield
    record.remember(BORROWED, None)
    try:
        _publish(record, team, [*LabelStore(record).all(), *labels])
    except RolecallError as error:
        log.warning("%s. The rules are saved; `rules share` will send them.", error)


def _borrow(record: Record, team: TeamMemory, schema: Schema) -> None:
    """Once for a run, stops included, so that what others write meanwhile cannot change its result."""
    roles = [subject(name, role) for name, kind in schema.types.items() for role in kind.roles]
    asked = fingerprint(team.name, roles)
    if (record.setting(BORROWED) or {}).get("asked") == asked:
        return
    try:
        found = team.search(roles, _BORROWED_A_ROLE)
    except RolecallError as error:
        raise RolecallError(f"{error}. Try again, or run `rules share --stop` to work without it") from None
    rules = best_first(match.model_copy(update={"similarity": 0}) for matches in found for match in matches)
    record.remember(BORROWED, {"asked": asked, "rules": [rule.model_dump(mode="json") for rule in rules]})


def _publish(record: Record, team: TeamMemory, labels: Sequence[Document]) -> int:
    versions = [v for v in _unquoting(record, labels) if v.rule.prose or v.rule.checks]
    team.publish(versions)
    return len(versions)


def _unquoting(record: Record, labels: Sequence[Document]) -> Iterator[RuleVersion]:
    """The current rules, less each sentence that quotes a labelled document or has a name from its labels."""
    versions = RuleStore(record).current()
    prose = [text for version in versions for text in version.rule.prose.values()]
    in_rules, said = leaks.word_runs(prose), " ".join(prose).casefold()
    quoted = {run for document in labels for run in leaks.word_runs([document.text]) & in_rules}
    names = leaks.example_names(list(mentions(labels)), record.schema.model_dump_json(exclude_defaults=True))
    names = {name for name in names if name.casefold() in said}
    for version in versions:
        kept = {level: leaks.without(text, names, quoted) for level, text in version.rule.prose.items()}
        yield version.model_copy(update={"rule": version.rule.changed(**kept)})


def _owner(record: Record) -> str:
    """A copy of the folder is another project, and must not replace the first one's rules."""
    if not record.setting(_MARK):
        with record.transaction():
            record.remember(_MARK, record.setting(_MARK) or uuid4().hex)
    return fingerprint(record.setting(_MARK), socket.gethostname(), str(record.folder.resolve()))
