"""The names that `import rolecall` offers."""

from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Argument, Document, Event, Span
from rolecall.core.errors import BudgetReached, InputError, RolecallError, WaitingForBatch
from rolecall.core.evaluation import Evaluation
from rolecall.core.rules import Rule
from rolecall.core.schema import Schema
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.mile.settings import PRESETS as MILE_PRESETS
from rolecall.mile.settings import MileSettings
from rolecall.project import Extraction, Project
from rolecall.sources import EXAMPLE, convert, evaluate

__all__ = [
    "EXAMPLE",
    "MILE_PRESETS",
    "Argument",
    "BudgetReached",
    "Document",
    "Evaluation",
    "Event",
    "Extraction",
    "InputError",
    "Llm",
    "MileSettings",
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
