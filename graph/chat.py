"""A conversation's turns, each logged as a step of one run."""

import time

from pydantic_core import to_json

from rolecall.agents.chat import Turn, route
from rolecall.agents.llm.budget import Budget
from rolecall.agents.llm.providers import Llm
from rolecall.core.fingerprint import fingerprint
from rolecall.graph.session import Session
from rolecall.memory.record import Record
from rolecall.memory.runs import RunLog, step_name
from rolecall.tools.run_lookup import Answer, lookup_tools
from rolecall.tools.subjects import Subjects


class Chat:
    """The LLM stays loaded from turn to turn."""

    def __init__(self, record: Record, llm: Llm) -> None:
        self._record, self._llm = record, llm
        self._session: Session | None = None
        self._tools = lookup_tools(record)
        self.history: list[Turn] = []

    def ask(self, question: str) -> Answer:
        if self._session is None:
            log = RunLog.begin(self._record, "chat", fingerprint("chat", question), {"llm": self._llm.name})
            self._session = Session(self._record, log, Budget())
        started, turn = time.monotonic(), f"question {len(self.history) + 1}"
        with self._session.running() as session:
            client, step = session.client(self._llm), step_name("answer", turn, None)
            choice = route(client, self._tools, self.history, question, step)
            if "about" in choice.arguments:
                choice.arguments["about"] = Subjects.renewed(
                    self._record, choice.arguments["about"], question
                )
            call, answer = choice.run()
            detail = to_json({"input": {"question": question}, "tools": [call]}).decode()
            session.log.add_step("answer", turn, None, call.tool, detail, time.monotonic() - started)
        self.history.append(Turn(question, choice))
        return Answer.model_validate(dict(answer) | {"tool": call.tool})

    def close(self) -> None:
        if self._session:
            self._session.close()
