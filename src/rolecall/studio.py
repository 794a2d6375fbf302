"""The graphs that `langgraph dev` serves. Each takes a request as JSON, and runs it in a project folder."""

from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Any, Literal

from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

from rolecall.core.errors import RolecallError
from rolecall.graph.extract import graph as extract_graph
from rolecall.graph.optimize import graph as optimize_graph
from rolecall.graph.progress import OnProgress
from rolecall.project import Project
from rolecall.sources import EXAMPLE


class Request(BaseModel):
    project: str = "rolecall-project"
    file: str = ""
    """Labels or documents. By default, the bundled example's."""
    llm: str | None = None
    using: Literal["auto", "llm", "mile", "both"] = "auto"
    steps: list[dict[str, Any]] = []
    """The finished run's trace."""
    error: str = ""
    """Why it did not finish. The server would hide an exception's message."""


def _optimize(project: Project, request: Request, on_progress: OnProgress) -> int:
    labels, schema = (
        (request.file, None) if request.file else (EXAMPLE / "labels.jsonl", EXAMPLE / "schema.yaml")
    )
    return project.optimize(
        labels, schema=schema, llm=request.llm, mile=request.using != "llm", on_progress=on_progress
    ).run


def _extract(project: Project, request: Request, on_progress: OnProgress) -> int:
    documents = request.file or EXAMPLE / "reports.jsonl"
    return project.extract(documents, using=request.using, llm=request.llm, on_progress=on_progress).run


def _served(name: str, run: Callable[[Project, Request, OnProgress], int], inner: Any) -> Pregel[Request]:
    def node(state: Request) -> dict[str, Any]:
        write, outer = get_stream_writer(), copy_context()
        try:
            with Project(state.project) as project:
                # In a context of its own, the run keeps the project's checkpoints and not the server's.
                number = Context().run(run, project, state, lambda u: outer.copy().run(write, vars(u)))
                return {
                    "steps": [step.model_dump(mode="json") for step in project.trace(number)],
                    "error": "",
                }
        except RolecallError as error:
            return {"steps": [], "error": str(error)}

    graph = StateGraph(Request).add_node(name, node).add_edge(START, name).compile(name=name)
    graph.nodes[name].subgraphs = [inner.compile()]
    return graph


optimize = _served("optimize", _optimize, optimize_graph.build())
extract = _served("extract", _extract, extract_graph.build())
