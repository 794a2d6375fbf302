"""A project's rules, as a user reads and changes them."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from rolecall import sharing
from rolecall.core.errors import InputError
from rolecall.core.files import blame, read_text
from rolecall.core.rules import Revision, Rule, RuleSet, from_yaml, to_yaml
from rolecall.core.schema import EventType, Role, Schema, fold, spelling
from rolecall.memory.record import Record
from rolecall.memory.rule_index import Match, RuleIndex, best_first
from rolecall.memory.rule_store import RuleStore, RuleVersion
from rolecall.sources import FilePath

Version = TypeVar("Version", bound=Revision)


class Rulebook:
    """Wherever a type or role is optional, leaving it out means all of them."""

    def __init__(self, record: Record) -> None:
        self._record, self._store = record, RuleStore(record)

    def current(self, event_type: str | None = None, role: str | None = None) -> list[RuleVersion]:
        return _matching(self._store.current(), event_type, role)

    def history(self, event_type: str | None = None, role: str | None = None) -> list[RuleVersion]:
        """Every version, rejected drafts included, oldest first."""
        return _matching(self._store.history(), event_type, role)

    def search(self, query: str, count: int = 5) -> list[Match]:
        """The rules nearest in meaning, best first: the project's own, and its team's."""
        own = [match for match in RuleIndex(self._record).search([query], count)[0] if not match.from_team]
        return best_first(own + sharing.search(self._record, query, count))[:count]

    def share(self, chroma_url: str | None = None) -> int:
        """Puts the current rules in a team's Chroma server, by default the project's. Returns how many.

        The project remembers the server. From then on `optimize` recalls from it, and updates it.
        """
        return sharing.share(self._record, chroma_url)

    def stop_sharing(self) -> None:
        """Forgets the team's server, and takes this project's rules out of it."""
        sharing.stop(self._record)

    def export(self, event_type: str | None = None, role: str | None = None) -> str:
        return _yaml(self.current(event_type, role))

    def import_file(self, path: FilePath) -> int:
        """Adds or replaces the rules in an exported file, and returns how many changed."""
        return self.update(from_yaml(read_text(Path(path)), str(path)), str(path))

    def get(self, event_type: str, role: str) -> Rule:
        """The role's rule, blank if it has none yet."""
        found = (
            v for v in self._store.current() if (fold(v.type), fold(v.role)) == (fold(event_type), fold(role))
        )
        return next((version.rule for version in found), Rule())

    def edit(self, event_type: str, role: str, **fields: object) -> int:
        """Changes any of `semantics`, `validity`, `span`, `checks` and `locked`."""
        types = self._record.schema.types
        known = types.get(spelling(event_type, types) or "")
        if known and not spelling(role, known.roles):
            raise InputError(f"{event_type} has no role {role!r}. Its roles are {', '.join(known.roles)}")
        with blame(f"{event_type}/{role}"):
            rule = self.get(event_type, role).changed(**fields)
        return self.update({event_type: {role: rule}}, "rules edit")

    def update(self, rules: RuleSet, source: str = "rules") -> int:
        """Stores all of the rules or none. Types and roles that are new join the project's schema."""
        changed = 0
        with self._record.transaction():
            schema, current = self._record.schema, self._store.rules()
            for given_type, given_role, rule in ((t, r, rule) for t in rules for r, rule in rules[t].items()):
                kind, role = _place(schema, given_type, given_role)
                old = current.get(kind, {}).get(role)
                if old is None or old.changed(locked=False) != rule.changed(locked=False):
                    if old and old.locked:
                        raise InputError(f"{source}: {kind}/{role} is locked. `rules lock --unlock` frees it")
                    self._store.add([Revision(type=kind, role=role, rule=rule, origin="user")])
                    changed += 1
                if rule.locked:
                    self._store.set_locked(kind, role, True)
            self._record.schema = schema
        return changed

    def lock(self, event_type: str, role: str | None = None, *, locked: bool = True) -> int:
        """Nothing changes a locked rule or its checks. Returns how many rules it applied to."""
        versions = self.current(event_type, role)
        with self._record.transaction():
            for version in versions:
                self._store.set_locked(version.type, version.role, locked)
        return len(versions)

    def diff(
        self, event_type: str | None = None, role: str | None = None, *, since: int | None = None
    ) -> str:
        """What each rule's latest run or edit changed; or, with `since`, what changed after that version."""
        history = {version.version: version for version in self._store.history()}
        if since is not None and since not in history:
            raise InputError(f"There is no rule version {since}. `rules show --history` lists them")

        def is_after_baseline(old: RuleVersion, now: RuleVersion) -> bool:
            if since is not None:
                return old.version > since
            return old is now or (now.run is not None and old.run == now.run)

        lines: list[str] = []
        for now in (history[version.version] for version in self.current(event_type, role)):
            old = now
            while old.parent and is_after_baseline(old, now):
                old = history[old.parent]
            before = (
                [] if old is now and is_after_baseline(old, now) else _yaml([old]).splitlines(keepends=True)
            )
            names = [f"{v.type}/{v.role} v{v.version}" for v in (old, now)]
            after = _yaml([now]).splitlines(keepends=True)
            lines += difflib.unified_diff(before, after, names[0] if before else "nothing", names[1], n=9)
        return "".join(lines)


def _place(schema: Schema, event_type: str, role: str) -> tuple[str, str]:
    kind = spelling(event_type, schema.types) or event_type
    roles = schema.types.setdefault(kind, EventType()).roles
    name = spelling(role, roles) or role
    roles.setdefault(name, Role())
    return kind, name


def _matching(versions: list[Version], event_type: str | None, role: str | None) -> list[Version]:
    for field, wanted in (("type", event_type), ("role", role)):
        if wanted is not None:
            known = sorted({getattr(version, field) for version in versions})
            versions = [version for version in versions if fold(getattr(version, field)) == fold(wanted)]
            if not versions:
                raise InputError(
                    f"No rule has the {field} {wanted!r}. There are rules for: {', '.join(known) or 'none'}"
                )
    return versions


def _yaml(versions: Iterable[Revision]) -> str:
    rules: RuleSet = {}
    for version in versions:
        rules.setdefault(version.type, {})[version.role] = version.rule
    return to_yaml(rules)
