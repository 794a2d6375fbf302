"""The names that `import rolecall` offers."""

from importlib import import_module
from typing import TYPE_CHECKING

from rolecall.agents.llm.providers import Llm
from rolecall.core.documents import Argument, Document, Event, Span
from rolecall.core.errors import BudgetReached, InputError, RolecallError, WaitingForBatch
from rolecall.core.evaluation import Evaluation
from rolecall.core.rules import Rule
from rolecall.core.schema import Schema
from rolecall.distilling import DistillReport
from rolecall.doctor import Diagnosis, diagnose
from rolecall.extraction import Extraction
from rolecall.graph.extract.ray_settings import Ray
from rolecall.graph.optimize.settings import OptimizeSettings
from rolecall.graph.progress import Update
from rolecall.graph.training import MileReport
from rolecall.memory.calls import Usage
from rolecall.mile.settings import PRESETS as MILE_PRESETS
from rolecall.mile.settings import MileSettings
from rolecall.project import Project
from rolecall.review import Review
from rolecall.review.audit import Audit, AuditReport
from rolecall.review.editor import Outdated
from rolecall.rulebook import Rulebook
from rolecall.sources import EXAMPLE, convert, evaluate
from rolecall.starter import init
from rolecall.tools.explanation import Explanation

if TYPE_CHECKING:
    from rolecall.conversation import Conversation
    from rolecall.graph.extract.estimate import Estimate
    from rolecall.graph.optimize.report import OptimizeReport
    from rolecall.review.relearning import Relearning
    from rolecall.tools.run_lookup import Answer
else:
    # These bring in LangChain, which would triple the wait for every other name.
    _ON_FIRST_USE = {
        "Answer": "tools.run_lookup",
        "Conversation": "conversation",
        "Estimate": "graph.extract.estimate",
        "OptimizeReport": "graph.optimize.report",
        "Relearning": "review.relearning",
    }

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'rolecall' has no attribute {name!r}")
        return getattr(import_module(f"rolecall.{_ON_FIRST_USE[name]}"), name)


__all__ = [
    "EXAMPLE",
    "MILE_PRESETS",
    "Answer",
    "Argument",
    "Audit",
    "AuditReport",
    "BudgetReached",
    "Conversation",
    "Diagnosis",
    "DistillReport",
    "Document",
    "Estimate",
    "Evaluation",
    "Event",
    "Explanation",
    "Extraction",
    "InputError",
    "Llm",
    "MileReport",
    "MileSettings",
    "OptimizeReport",
    "OptimizeSettings",
    "Outdated",
    "Project",
    "Ray",
    "Relearning",
    "Review",
    "RolecallError",
    "Rule",
    "Rulebook",
    "Schema",
    "Span",
    "Update",
    "Usage",
    "WaitingForBatch",
    "convert",
    "diagnose",
    "evaluate",
    "init",
]
