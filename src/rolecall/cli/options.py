"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from rolecall.agents.llm.providers import Llm
    from rolecall.project import Project

DEFAULT_PROJECT = Path("rolecall-project")

ProjectDir = Annotated[Path, Option("--project", metavar="DIR", help="The project folder.")]
AsJson = Annotated[bool, Option("--json", help="Report as JSON.")]
SchemaFile = Annotated[Path | None, Option(metavar="FILE", help="Event types and their roles.")]
AllEventsMarked = Annotated[
    bool, Option("--all-events-marked", help="The labels mark every event, so an unmarked word is not one.")
]
TextColumn = Annotated[str | None, Option(metavar="NAME", help="The column or key that holds the text.")]
IdColumn = Annotated[
    str | None, Option(metavar="NAME", help="The one that holds the id. '' numbers the rows.")
]
LlmSpec = Annotated[
    str | None,
    Option(
        metavar="SPEC",
        help="local[:HUB_ID], or PROVIDER:MODEL with openai, azure, deepseek, vllm, ollama, llamacpp, "
        "compatible or batch. By default the project's last choice, or else local.",
    ),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="The LLM server's address.")]
Window = Annotated[int | None, Option(help="Words that the LLM reads on each side of a trigger.")]
Context = Annotated[int | None, Option(help="Tokens that the LLM's context holds.")]
Timeout = Annotated[float | None, Option(help="Seconds to wait for a reply.")]
Concurrency = Annotated[int | None, Option(help="Requests in flight at once.")]
Price = Annotated[
    tuple[float, float] | None,
    Option(metavar="IN OUT", help="US dollars for a million input and output tokens."),
]
MaxTokens = Annotated[int | None, Option(min=0, help="Stop, resumably, after this many tokens.")]
MaxCost = Annotated[float | None, Option(min=0, help="Stop, resumably, after this many US dollars.")]


def open_project(folder: Path, *, must_exist: bool = False) -> "Project":
    from rolecall.core.errors import InputError
    from rolecall.project import Project

    project = Project(folder)
    if must_exist and not project.exists:
        raise InputError(f"{folder}: no project here. Run `optimize` first, or give --project")
    return project


def chosen_llm(project: "Project", spec: str | None, **options: Any) -> "Llm | None":
    """`spec` starts afresh. Options without it adjust the project's LLM."""
    from rolecall.agents.llm.providers import Llm
    from rolecall.core.files import blame

    given = {name: value for name, value in options.items() if value is not None}
    if spec is None and not given:
        return None
    base = project.llm.model_dump() if spec is None else {"spec": spec}
    with blame("--llm"):
        return Llm.model_validate(base | given)
