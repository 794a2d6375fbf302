"""Each event type's demonstrations. Earlier ones stay, since results are explained as they came about."""

from pydantic import TypeAdapter

from rolecall.core.demonstrations import Demonstration, Demonstrations
from rolecall.memory.record import Record

_STORED = TypeAdapter(list[Demonstration])


class DemonstrationStore:
    def __init__(self, record: Record) -> None:
        self._record = record

    @property
    def version(self) -> int:
        return int(self._record.rows("SELECT COALESCE(MAX(id), 0) FROM demonstrations")[0][0])

    def replace(self, demonstrations: Demonstrations) -> None:
        for event_type, events in demonstrations.items():
            stored = _STORED.dump_json(events).decode()
            self._record.insert("demonstrations", type=event_type, events=stored)

    def get(self, version: int | None = None) -> Demonstrations:
        sql = "SELECT type, events, MAX(id) FROM demonstrations WHERE id <= COALESCE(?, id) GROUP BY type"
        return {row[0]: _STORED.validate_json(row[1]) for row in self._record.rows(sql, version)}
