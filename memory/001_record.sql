CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    status TEXT NOT NULL,
    settings TEXT NOT NULL,
    report TEXT,
    started TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    touched INTEGER NOT NULL
);

CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    name TEXT NOT NULL,
    node TEXT NOT NULL,
    type TEXT,
    round INTEGER,
    summary TEXT NOT NULL,
    detail TEXT NOT NULL,
    seconds REAL NOT NULL,
    UNIQUE (run, name)
);

CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    step TEXT NOT NULL,
    document TEXT,
    key TEXT NOT NULL,
    model TEXT NOT NULL,
    cached INTEGER NOT NULL,
    prompt_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost REAL,
    seconds REAL NOT NULL
);
CREATE INDEX calls_by_key ON calls (run, key);

-- The call cache. A batch request that awaits its answer has no reply.
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    messages TEXT NOT NULL,
    reply TEXT,
    counted INTEGER NOT NULL DEFAULT 0,
    problem TEXT,
    expired INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE results (
    run INTEGER NOT NULL REFERENCES runs,
    document TEXT NOT NULL,
    result TEXT NOT NULL,
    evidence TEXT NOT NULL,
    PRIMARY KEY (run, document)
);

CREATE TABLE rule_versions (
    id INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    role TEXT NOT NULL,
    parent INTEGER REFERENCES rule_versions,
    run INTEGER REFERENCES runs,
    revision TEXT NOT NULL,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE current_rules (
    type TEXT NOT NULL,
    role TEXT NOT NULL,
    version INTEGER NOT NULL REFERENCES rule_versions,
    locked INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (type, role)
);
