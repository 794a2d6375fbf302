CREATE INDEX results_by_document ON results (document);
