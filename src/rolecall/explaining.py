"""`why`, and its test: the same event read again without each part of the rule."""

from collections.abc import Sequence

from rolecall import llm_choice
from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import InputError
from rolecall.memory.record import Record
from rolecall.tools.explanation import Explanation, explain


def why(
    record: Record, document: str, role: str, *, event: int | None, run: int | None, test: bool
) -> list[Explanation]:
    explanations = explain(record, document, role, event, run)
    if test:
        from rolecall.graph.ablation import add_tests

        add_tests(record, explanations, _same_llm(record, explanations))
    return explanations


def _same_llm(record: Record, explanations: Sequence[Explanation]) -> Llm | None:
    """Another model's answers would say nothing about this one's, and the old one is no longer chosen."""
    used = next((explanation for explanation in explanations if explanation.llm), None)
    if used is None:
        return None
    llm = llm_choice.remembered(record) or Llm()
    if llm.name != used.llm:
        raise InputError(
            f"Run {used.run} used {used.llm}, and the project now uses {llm.name}. "
            f"Extract {used.document} again, then test it"
        )
    return llm
