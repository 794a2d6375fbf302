"""Runs commands in processes of their own, forked from one that has loaded the libraries."""

import ctypes
import multiprocessing
import os
import resource
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

from rolecall.cli import main

SMALL_MILE = [
    "--backbone=sentence-transformers/all-MiniLM-L6-v2",
    *(f"--set={one}" for one in ("frozen_layers=5", "fewest_steps=12", "checkpoint_seconds=0", "folds=2")),
]

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "rolecall.cli.display",
        "rolecall.project",
        "rolecall.learning",
        "rolecall.review",
        "rolecall.graph.extract.run",
        "rolecall.agents.llm.remote",
        "rolecall.mile.training",
        "rolecall.mile.detection.detector",
        "transformers.models.bert.modeling_bert",
        "openai.resources",
        "chromadb",
        "torch._dynamo",
    ]
)


class Command:
    """`prepare` runs in the child first."""

    def __init__(self, folder, *arguments, prepare=None):
        self._streams = Path(mkdtemp(dir=folder.parent))
        job = folder, [str(argument) for argument in arguments], dict(os.environ), self._streams, prepare
        self.process = _FORKS.Process(target=_run, args=job, daemon=True)
        self.process.start()

    def wait(self):
        self.process.join(240)
        assert self.process.exitcode is not None, "the command hangs"
        self.status = self.process.exitcode
        self.out, self.err = ((self._streams / name).read_text() for name in ("out", "err"))
        assert "Traceback" not in self.err, self.err
        return self


def run(folder, *arguments, prepare=None):
    return Command(folder, *arguments, prepare=prepare).wait()


def _run(folder, arguments, environment, streams, prepare):
    os.environ.update(environment)
    os.chdir(folder)
    for stream, name in ((sys.stdout, "out"), (sys.stderr, "err")):
        os.dup2(os.open(streams / name, os.O_WRONLY | os.O_CREAT), stream.fileno())
    if prepare:
        prepare()
    main(arguments)


def as_ordinary_user():
    """Root gives up its capabilities, so that file permissions bind it. Another user may not see Python."""
    if os.getuid() == 0:
        linux_v3, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(linux_v3, none) == 0


def with_room_for(size):
    """A write past this size fails in any file, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def rows(project, sql):
    with closing(sqlite3.connect(project / "record.sqlite")) as record, record:
        return record.execute(sql).fetchall()
