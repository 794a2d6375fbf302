-- Results

CREATE INDEX results_by_document ON results (document);

-- A fingerprint of the input and of all that acted on it. A failed result has none, so it is never reused.
ALTER TABLE results ADD COLUMN basis TEXT;
-- The input listed no events, so they were looked for.
ALTER TABLE results ADD COLUMN found INTEGER NOT NULL DEFAULT 0;

-- A run's documents whose result is that of an earlier run.
CREATE TABLE reused_results (
    run INTEGER NOT NULL REFERENCES runs,
    document TEXT NOT NULL,
    produced_by INTEGER NOT NULL REFERENCES runs,
    PRIMARY KEY (run, document)
) WITHOUT ROWID;

-- Workers on other machines are sent the cached replies for their documents.
CREATE INDEX calls_by_document ON calls (document);

-- Review

-- The labelled documents that the project has learned from, in the JSON Lines format.
CREATE TABLE labels (document TEXT PRIMARY KEY, record TEXT NOT NULL);

-- Documents that were added for labelling. A result for one takes its place.
CREATE TABLE inputs (document TEXT PRIMARY KEY, record TEXT NOT NULL);

-- Corrections belong to a text, since their offsets mean nothing in another one with the same id.
CREATE TABLE reviewed_texts (id INTEGER PRIMARY KEY, document TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX reviewed_texts_by_document ON reviewed_texts (document);

-- Each edit holds the text's whole review as it then stood, so undoing one is deleting it.
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    reviewed INTEGER NOT NULL REFERENCES reviewed_texts,
    action TEXT NOT NULL,
    verdicts TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX edits_by_text ON edits (reviewed);

CREATE TABLE audits (
    id INTEGER PRIMARY KEY,
    seed INTEGER NOT NULL,
    population INTEGER NOT NULL,
    last_result INTEGER NOT NULL
);

CREATE TABLE audit_items (
    audit INTEGER NOT NULL REFERENCES audits,
    number INTEGER NOT NULL,
    item TEXT NOT NULL,
    correct INTEGER,
    PRIMARY KEY (audit, number)
);

-- A row for each document, to sort, filter and search. Triggers fill in what its latest result says, so
-- the list is current whichever process extracts. `state`, `corrected` and `reviewed_types` come from the
-- review, and are `stale` once a reviewed document's text or events have changed.
CREATE TABLE listing (
    document TEXT PRIMARY KEY,
    failed INTEGER NOT NULL,
    certainty REAL,
    answers INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'new',
    corrected INTEGER NOT NULL DEFAULT 0,
    stale INTEGER NOT NULL DEFAULT 0,
    reviewed_types TEXT,
    types TEXT NOT NULL,
    triggers TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX stale_listing ON listing (document) WHERE stale;

-- Inserting into this view is how a result or an input gets listed.
CREATE VIEW listing_intake (document, record) AS SELECT NULL, NULL WHERE 0;

CREATE TRIGGER list_document INSTEAD OF INSERT ON listing_intake BEGIN
    INSERT INTO listing (document, failed, certainty, answers, types, triggers, text)
    SELECT
        NEW.document,
        json_extract(whole, '$.status') IS 'failed',
        (SELECT MIN(confidence) FROM (
            SELECT json_extract(e.value, '$.confidence') AS confidence FROM json_each(events) e
            UNION ALL
            SELECT json_extract(a.value, '$.confidence') FROM json_each(events) e, json_each(e.value, '$.arguments') a
        ) WHERE typeof(confidence) IN ('real', 'integer')),
        (SELECT TOTAL(json_array_length(e.value, '$.arguments')) FROM json_each(events) e),
        (SELECT json_group_array(json_extract(e.value, '$.type')) FROM json_each(events) e),
        (SELECT json_group_array(json_extract(e.value, '$.trigger')) FROM json_each(events) e),
        json_extract(whole, '$.text')
    FROM (
        SELECT whole, json_extract(whole, '$.events') AS events FROM (
            -- A user's own column may hold these two, which Python writes and SQLite does not read.
            SELECT IIF(json_valid(NEW.record), NEW.record, replace(replace(NEW.record, 'NaN', '0'), 'Infinity', '0')) AS whole
            LIMIT 1
        ) LIMIT 1
    ) WHERE true
    ON CONFLICT (document) DO UPDATE SET
        stale = stale OR (
            document IN (SELECT document FROM reviewed_texts)
            AND (types, triggers, text) != (excluded.types, excluded.triggers, excluded.text)
        ),
        (failed, certainty, answers, types, triggers, text) = (
            excluded.failed, excluded.certainty, excluded.answers, excluded.types, excluded.triggers, excluded.text
        );
END;

CREATE TRIGGER list_result AFTER INSERT ON results BEGIN
    DELETE FROM inputs WHERE document = NEW.document;
    INSERT INTO listing_intake VALUES (NEW.document, NEW.result);
END;

CREATE TRIGGER list_input AFTER INSERT ON inputs BEGIN
    INSERT INTO listing_intake VALUES (NEW.document, NEW.record);
END;

INSERT INTO listing_intake
SELECT document, result FROM results WHERE rowid IN (SELECT MAX(rowid) FROM results GROUP BY document) ORDER BY rowid;

-- Format 1 did not keep the labels that it learned from.
INSERT INTO settings SELECT 'learned_before_labels_were_kept', 'true' FROM runs WHERE report IS NOT NULL LIMIT 1;

-- Trace

-- A step's detail has an input, an output and tool calls.
UPDATE steps SET detail = json_object('output', json(detail)) WHERE node <> 'score';
UPDATE steps SET detail = json_object('output', json_object(
    'f1', CAST(substr(summary, 4) AS REAL),
    'accepted', json(IIF(summary LIKE '%rejected', 'false', 'true'))
)) WHERE node = 'score';

CREATE INDEX calls_by_step ON calls (run, step);

-- Demonstrations

-- A type's latest row is current.
CREATE TABLE demonstrations (id INTEGER PRIMARY KEY, type TEXT NOT NULL, events TEXT NOT NULL);
