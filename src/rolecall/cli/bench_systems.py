"""Our own systems in `bench peers`, each through the Python API as a user would call it."""

from dataclasses import dataclass
from typing import Literal

from rolecall.core.documents import Document
from rolecall.evals.peers.task import System, Task
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.project import Project


@dataclass(frozen=True)
class _Ours:
    settings: OptimizeSettings
    using: Literal["llm", "auto"] = "llm"

    def learn(self, task: Task) -> None:
        with Project(task.learned) as project:
            project.optimize(
                task.labels, self.settings, schema=task.schema, llm=task.llm, mile=self.using == "auto"
            )

    def extract(self, task: Task, documents: list[Document]) -> list[Document]:
        with Project(task.learned) as project:
            return project.extract(documents, using=self.using, llm=task.llm).documents


OURS: dict[str, System] = {
    "rolecall": _Ours(OptimizeSettings()),
    # It starts from the rules of `rolecall`, so it only trains MILE and chooses between the two.
    "rolecall-auto": _Ours(OptimizeSettings(iterations=0), "auto"),
    "paper": _Ours(OptimizeSettings(method="paper")),
}
