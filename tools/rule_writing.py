"""The rule writer's tools. They are handed a workbench, which holds the examples and the extractor."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Protocol

from langchain_core.tools import BaseTool, tool
from pydantic import AfterValidator, WithJsonSchema

from rolecall.core.schema import spelling

MOST_DRAFTS = 2
NO_DRAFT = "none"
UNCHANGED = "That draft has been tried already."


class Workbench(Protocol):
    """Each method answers in words, for the writer to read."""

    @property
    def roles(self) -> Sequence[str]: ...
    @property
    def drafts(self) -> int: ...
    @property
    def has_mile(self) -> bool: ...
    def similar_rules(self) -> str: ...
    def errors(self, role: str) -> str: ...
    def mile_answers(self) -> str: ...
    def attempt(self, rules: Mapping[str, Mapping[str, str]]) -> str: ...
    def submit(self, draft: int | None) -> str: ...


def writing_tools(bench: Workbench, draft_shape: dict[str, Any]) -> list[BaseTool]:
    """The tools as the bench now stands: only a draft that was tried can be submitted."""
    drafts = [*map(str, range(1, bench.drafts + 1)), NO_DRAFT]

    @tool
    def ask_mile() -> str:
        """See what MILE, a small model trained on the labels, answers for these roles, and how surely."""
        return bench.mile_answers()

    @tool
    def recall_rules() -> str:
        """Find the rules that were learned for similar roles of other event types."""
        return bench.similar_rules()

    @tool
    def read_errors(role: Annotated[str, *_among(bench.roles)]) -> str:
        """Read the errors for any role, under the draft that you last tried."""
        return bench.errors(role)

    @tool
    def try_draft(rules: Annotated[dict[str, dict[str, str]], WithJsonSchema(draft_shape)]) -> str:
        """Have the reader answer the examples with these rules, and see the score."""
        return bench.attempt(rules)

    @tool
    def submit(draft: Annotated[str | int, *_among(drafts)]) -> str:
        """End with the number of a draft that you tried, or with "none" to keep the rules as they are."""
        return bench.submit(None if draft == NO_DRAFT else int(draft))

    return [*([ask_mile] if bench.has_mile else []), recall_rules, read_errors, try_draft, submit]


def _among(names: Collection[str]) -> tuple[WithJsonSchema, AfterValidator]:
    def spelled(value: object) -> str:
        if name := spelling(str(value), names):
            return name
        raise ValueError(f"it must be one of {', '.join(names)}")

    return WithJsonSchema({"type": "string", "enum": list(names)}), AfterValidator(spelled)
