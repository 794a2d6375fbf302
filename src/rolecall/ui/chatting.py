"""The page's one conversation, which outlasts a reload."""

import threading
from typing import TYPE_CHECKING

from rolecall.core.errors import InputError
from rolecall.project import Project

if TYPE_CHECKING:
    from rolecall.conversation import Conversation


class Chatting:
    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, threading.Lock()
        self._conversation: Conversation | None = None
        self.turns: list[dict[str, object]] = []

    def ask(self, question: str) -> list[dict[str, object]]:
        with self._lock:
            self._conversation = self._conversation or self._project.chat()
            self.turns.append({"question": question, "answer": self._conversation.ask(question)})
            return self.turns

    def confirm(self, turn: int) -> list[dict[str, object]]:
        """The turn is named, so that a second tab cannot confirm a change that it has not shown."""
        with self._lock:
            if self._conversation is None or turn != len(self.turns) - 1:
                raise InputError("That proposal has lapsed. Ask for the change again")
            self.turns.append({"question": None, "answer": self._conversation.confirm()})
            return self.turns

    def unload(self) -> None:
        """Frees a local model's memory, unless it is answering. The next question loads it again."""
        if self._conversation and self._lock.acquire(blocking=False):
            try:
                self._conversation.close()
            finally:
                self._lock.release()

    def clear(self) -> None:
        with self._lock:
            if self._conversation:
                self._conversation.close()
            self._conversation, self.turns = None, []
