"""`chat`: questions about a project, and rule changes that wait for the user's word."""

from typing import Self

from rolecall import llm_choice
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import InputError
from rolecall.graph.chat import Chat
from rolecall.memory.record import Record
from rolecall.rulebook import Rulebook
from rolecall.tools.run_lookup import Answer, Proposal

LONGEST_QUESTION = 2000


class Conversation:
    """An LLM that is named here serves this conversation alone. The project keeps its own."""

    def __init__(self, record: Record, llm: Llm | None) -> None:
        self._chat = Chat(record, llm or llm_choice.remembered(record) or Llm())
        self._rules = Rulebook(record)
        self._proposal: Proposal | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._chat.close()

    def ask(self, question: str) -> Answer:
        if not 0 < len(question.strip()) <= LONGEST_QUESTION:
            raise InputError(f"A question has 1 to {LONGEST_QUESTION} characters")
        self._proposal = None
        answer = self._chat.ask(question.strip())
        self._proposal = answer.proposal
        return answer

    def confirm(self) -> Answer:
        """Makes the change that the last answer proposed."""
        change, self._proposal = self._proposal, None
        if change is None:
            raise InputError("The last answer proposed no change")
        name = f"{change.type}/{change.role}"
        if getattr(self._rules.get(change.type, change.role), change.level) != change.before:
            raise InputError(f"{name} has changed since the proposal. Ask again")
        self._rules.edit(change.type, change.role, **{change.level: change.after})
        [current] = self._rules.current(change.type, change.role)
        return Answer(
            text=f"{name} is now v{current.version}. Extract again to use it.", versions=[current.version]
        )

    def decline(self) -> Answer:
        self._proposal = None
        return Answer(text="The rule is unchanged.")
