import threading

import pytest
from scripted import attacks

from rolecall import Schema
from rolecall.core.evidence import Evidence, Result
from rolecall.core.formats import native
from rolecall.memory.results import ResultStore
from rolecall.memory.runs import RunLog
from rolecall.ui.server import PageServer


@pytest.fixture
def schema():
    return Schema.model_validate({"types": {"attack": ["attacker", "place"], "arrest": ["suspect", "place"]}})


@pytest.fixture
def store(project, schema):
    """Stores records as the results of a new run, for tests that need exact answers."""
    project.review.add(schema=schema)

    def add(*records, found=False):
        run = RunLog.begin(project._record, "extract", "stored", {})
        run.mark("done")
        documents = [native.build({"status": "ok"} | r, "test", "d", native.Absent.REFUSE) for r in records]
        blank = Evidence(llm=None, mile=None, changes=[], rule_versions={})
        results = (Result(d, [blank] * len(d.events or []), found) for d in documents)
        ResultStore(project._record).add(run.run, results)

    return add


@pytest.fixture
def extracted(project, llm, schema):
    """Six reports from a model that keeps each attacker's article."""
    project.extract(attacks(6), schema=schema, llm=llm)
    return project


@pytest.fixture
def served(project):
    page_server = PageServer(project)
    thread = threading.Thread(target=page_server.run)
    thread.start()
    yield page_server
    page_server.stop()
    thread.join()
