"""Learns from corrections in a process of its own, so the page stays quick and gets its memory back."""

import logging
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from rolecall.core.errors import RolecallError, WaitingForBatch
from rolecall.graph.progress import Update
from rolecall.project import Project

_NOTES_KEPT = 200


class LearningOptions(BaseModel):
    mile: bool | None = None
    limit: int | None = Field(None, ge=0)
    max_cost: float | None = Field(None, ge=0)


class LearningStatus(BaseModel):
    state: Literal["idle", "running", "done", "waiting", "failed", "stopped"] = "idle"
    message: str = ""
    update: Update | None = None
    notes: list[str] = []
    outcome: dict[str, Any] | None = None


class Learner:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._status = LearningStatus()

    def status(self) -> LearningStatus:
        return self._status

    def start(self, options: LearningOptions) -> None:
        with self._lock:
            if self._status.state == "running":
                raise RolecallError("Learning is already under way")
            # -P keeps files in the working folder from being imported.
            command = [sys.executable, "-P", "-m", __name__, str(self._folder), options.model_dump_json()]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            self._status = LearningStatus(state="running")
            threading.Thread(target=self._follow, args=(self._process,), daemon=True).start()

    def stop(self) -> None:
        """Every finished call is in the record, so learning again goes on from here."""
        with self._lock:
            if self._process and self._status.state == "running":
                self._process.terminate()
                self._process.wait()
                self._process = None
                self._status = LearningStatus(state="stopped", notes=self._status.notes)

    def _follow(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        with process:
            for line in process.stdout:
                with self._lock:
                    if process is self._process:
                        news = LearningStatus.model_validate_json(line)
                        notes = (self._status.notes + news.notes)[-_NOTES_KEPT:]
                        self._status = news.model_copy(
                            update={"notes": notes, "update": news.update or self._status.update}
                        )
        with self._lock:
            if process is self._process and self._status.state == "running":
                message = f"Learning ended early, with status {process.returncode}. The terminal may say why"
                self._status = LearningStatus(state="failed", message=message, notes=self._status.notes)


def _work(folder: str, options: LearningOptions) -> None:
    # Standard output is the channel to the page, so whatever a library prints goes to standard error.
    channel, lock = os.fdopen(os.dup(1), "w", encoding="utf-8"), threading.Lock()
    os.dup2(2, 1)

    def send(status: LearningStatus) -> None:
        with lock:
            print(status.model_dump_json(), file=channel, flush=True)

    def report(update: Update) -> None:
        notes = [f"{update.task}: {update.note}".removeprefix(": ")] if update.is_result else []
        send(LearningStatus(state="running", update=None if notes else update, notes=notes))

    def end_with_the_page() -> None:
        # Nothing is ever written, so this returns when the server has gone, however it ended.
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_the_page, daemon=True).start()
    handler = logging.Handler()
    handler.emit = lambda record: report(Update("", record.getMessage(), is_result=True))  # type: ignore[method-assign]
    logging.getLogger("rolecall").addHandler(handler)
    try:
        with Project(folder) as project:
            outcome = project.review.learn(**options.model_dump(), on_progress=report)
        send(
            LearningStatus(
                state="done", outcome=outcome.model_dump(mode="json", exclude={"report": {"mile"}})
            )
        )
    except (RolecallError, OSError) as error:
        waits = isinstance(error, WaitingForBatch)
        send(LearningStatus(state="waiting" if waits else "failed", message=str(error)))


if __name__ == "__main__":
    _work(sys.argv[1], LearningOptions.model_validate_json(sys.argv[2]))
