"""Every version of every rule, and which one is current."""

from collections.abc import Iterable

from rolecall.core.rules import Revision, RuleSet
from rolecall.memory.record import Record


class RuleVersion(Revision):
    version: int
    parent: int | None
    run: int | None
    created: str


class RuleStore:
    def __init__(self, record: Record) -> None:
        self._record = record

    def current(self) -> list[RuleVersion]:
        return self._select("JOIN current_rules c ON c.version = v.id ORDER BY v.type, v.role", "c.locked")

    def history(self) -> list[RuleVersion]:
        """All versions, rejected drafts included, oldest first."""
        return self._select("ORDER BY v.id", "0")

    def lineage(self, version: int) -> list[RuleVersion]:
        """That version, then its parent, and so on back to the first."""
        line = """WITH RECURSIVE line (id) AS (
            SELECT ? UNION SELECT parent FROM rule_versions JOIN line USING (id)) SELECT id FROM line"""
        return self._select(f"WHERE v.id IN ({line}) ORDER BY v.id DESC", "0", version)

    def rules(self) -> RuleSet:
        rules: RuleSet = {}
        for version in self.current():
            rules.setdefault(version.type, {})[version.role] = version.rule
        return rules

    def add(self, revisions: Iterable[Revision], run: int | None = None) -> None:
        """Records the revisions in order. Each accepted one becomes current, unless its role is locked."""
        with self._record.transaction():
            for revision in revisions:
                cell = {"type": revision.type, "role": revision.role}
                sql = "SELECT version, locked FROM current_rules WHERE type = ? AND role = ?"
                parent, locked = next(iter(self._record.rows(sql, *cell.values())), (None, False))
                accepted = revision.accepted and not locked
                stored = revision.model_copy(update={"accepted": accepted}).model_dump_json(
                    exclude={"rule": {"locked"}}
                )
                version = self._record.insert(
                    "rule_versions", replace=False, parent=parent, run=run, revision=stored, **cell
                )
                if accepted:
                    self._record.insert("current_rules", replace=True, version=version, **cell)

    def set_locked(self, event_type: str, role: str, locked: bool) -> None:
        self._record.rows(
            "UPDATE current_rules SET locked = ? WHERE type = ? AND role = ?", locked, event_type, role
        )

    def _select(self, clause: str, locked: str, *values: object) -> list[RuleVersion]:
        versions = []
        for row in self._record.rows(
            f"SELECT v.*, {locked} AS locked FROM rule_versions v {clause}", *values
        ):
            revision = Revision.model_validate_json(row["revision"])
            revision.rule = revision.rule.changed(locked=row["locked"])
            place = {
                "version": row["id"],
                "parent": row["parent"],
                "run": row["run"],
                "created": row["created"],
            }
            versions.append(RuleVersion(**dict(revision), **place))
        return versions
