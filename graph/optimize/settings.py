"""How rules are learned."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class OptimizeSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Literal["default", "paper"] = "default"
    iterations: int = Field(3, ge=0, le=100)
    """Rounds of refinement on the worst role. The paper's method adds one on a random instance first."""
    examples: int | None = Field(None, ge=1)
    """The most labelled events of a type to learn from: 8 by default, and 5 in the paper's method."""
    levels: int = Field(3, ge=1, le=3)
    """1 writes the semantics rule alone, 2 adds validity, and 3 adds span."""
    random_instance: bool = False
    """Take feedback from a random instance instead of the worst."""
    first_rules_only: bool = False
    """Stop at the first rules, with no refinement."""
    seed: int = 0
