-- The labelled documents that the project has learned from, in the JSON Lines format.
CREATE TABLE labels (document TEXT PRIMARY KEY, record TEXT NOT NULL);
