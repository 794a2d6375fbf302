"""The names that `import rolecall` offers."""

from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Argument, Document, Event, Span
from rolecall.core.errors import BudgetReached, InputError, RolecallError, WaitingForBatch
from rolecall.core.evaluation import Evaluation
from rolecall.core.rules import Rule
from rolecall.core.schema import Schema
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.project import Extraction, Project
from rolecall.sources import EXAMPLE, convert, evaluate

__all__ = [
    "EXAMPLE",
    "Argument",
    "BudgetReached",
    "Document",
    "Evaluation",
    "Event",
    "Extraction",
    "InputError",
    "Llm",
    "OptimizeSettings",
    "Project",
    "RolecallError",
    "Rule",
    "Schema",
    "Span",
    "WaitingForBatch",
    "convert",
    "evaluate",
]
