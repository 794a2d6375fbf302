"""The types and roles in use. `extract --schema` leaves them in its run, not in the project's own schema."""

import json

from rolecall.core.schema import Schema
from rolecall.memory.record import Record

_ADOPTED = "schema_adopted_after_run"


def in_use(record: Record) -> Schema:
    """Where two definitions of a type differ, the later one."""
    [[learned]] = record.rows("SELECT COALESCE(MAX(id), 0) FROM runs WHERE kind = 'optimize'")
    own = (max(learned, record.setting(_ADOPTED) or 0) + 0.5, record.schema)
    sql = """SELECT MAX(id), json_extract(settings, '$.schema') AS given FROM runs
             WHERE kind = 'extract' AND given IS NOT NULL GROUP BY given"""
    of_runs = [(run, Schema.model_validate(json.loads(given))) for run, given in record.rows(sql)]
    schema = Schema()
    for _, later in sorted([own, *of_runs], key=lambda dated: dated[0]):
        schema = schema.merged(later)
    return schema


def adopt(record: Record, schema: Schema) -> None:
    record.schema = schema
    record.remember(_ADOPTED, record.rows("SELECT MAX(id) FROM runs")[0][0])
