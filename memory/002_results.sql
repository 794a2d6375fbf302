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
