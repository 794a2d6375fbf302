"""The project's rules, runs, chat and learning."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body

from rolecall.core import formats
from rolecall.core.checks import VOCABULARY
from rolecall.core.errors import InputError
from rolecall.project import Project
from rolecall.ui.chatting import Chatting
from rolecall.ui.learner import Learner, LearningOptions, LearningStatus

Text = Annotated[str, Body()]
Part = Literal["semantics", "validity", "span", "checks"]


def router(project: Project, learner: Learner, chatting: Chatting) -> APIRouter:
    routes, review = APIRouter(), project.review

    @routes.get("/project")
    def overview() -> object:
        return {
            "name": project.folder.resolve().name,
            "types": review.schema.types,
            "counts": review.counts(),
            "suffixes": list(formats.OUTPUT_SUFFIXES),
        }

    @routes.get("/rules")
    def rules() -> object:
        checks = [{"name": name, "meaning": k.meaning, "limits": k.limits} for name, k in VOCABULARY.items()]
        return {"current": project.rules.current(), "checks": checks}

    @routes.get("/rules/history")
    def history(event_type: str, role: str) -> object:
        return project.rules.history(event_type, role)

    @routes.get("/rules/version")
    def version(version: int) -> object:
        return next((found for found in project.rules.history() if found.version == version), None)

    @routes.post("/rules/edit")
    def edit_rule(event_type: Text, role: Text, changes: Annotated[dict[Part, Any], Body()]) -> int:
        review.add(schema=review.schema)  # The role may be known only from an `extract --schema`.
        return project.rules.edit(event_type, role, **changes)

    @routes.post("/rules/lock")
    def lock_rule(event_type: Text, role: Text, locked: Annotated[bool, Body()]) -> int:
        return project.rules.lock(event_type, role, locked=locked)

    @routes.get("/runs")
    def runs() -> object:
        return project.runs()

    @routes.get("/scores")
    def scores(run: int) -> object:
        return review.scores(run)

    @routes.get("/trace")
    def trace(run: int, prompts: bool = False) -> object:
        return project.trace(run, prompts=prompts)

    @routes.get("/learn/plan")
    def plan() -> object:
        try:
            llm = project.llm
        except InputError as error:
            return {"plan": review.learning_plan(), "problem": str(error)}
        return {"plan": review.learning_plan(), "llm": llm.name, "address": llm.is_remote and llm.address}

    @routes.get("/learn")
    def learning() -> LearningStatus:
        return learner.status()

    @routes.post("/learn")
    def learn(options: LearningOptions) -> LearningStatus:
        chatting.unload()
        learner.start(options)
        return learner.status()

    @routes.post("/learn/stop")
    def stop() -> LearningStatus:
        learner.stop()
        return learner.status()

    @routes.post("/chat")
    def ask(question: Annotated[str, Body(embed=True, min_length=1, max_length=2000)]) -> object:
        return chatting.ask(question)

    @routes.post("/chat/confirm")
    def confirm(turn: Annotated[int, Body(embed=True)]) -> object:
        return chatting.confirm(turn)

    @routes.get("/chat")
    def conversation() -> object:
        return chatting.turns

    @routes.post("/chat/clear")
    def clear() -> None:
        chatting.clear()

    return routes
