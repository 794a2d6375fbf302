-- A step's detail has an input, an output and tool calls.
UPDATE steps SET detail = json_object('output', json(detail)) WHERE node <> 'score';
UPDATE steps SET detail = json_object('output', json_object(
    'f1', CAST(substr(summary, 4) AS REAL),
    'accepted', json(IIF(summary LIKE '%rejected', 'false', 'true'))
)) WHERE node = 'score';

CREATE INDEX calls_by_step ON calls (run, step);
