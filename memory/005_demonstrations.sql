-- A type's latest row is current.
CREATE TABLE demonstrations (id INTEGER PRIMARY KEY, type TEXT NOT NULL, events TEXT NOT NULL);
