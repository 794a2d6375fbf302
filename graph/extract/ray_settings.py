"""Where `--engine ray` runs. Importing this does not load Ray."""

from pydantic import BaseModel, ConfigDict, Field


class Ray(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    workers: int = Field(default=2, ge=1)
    """Each loads its own copy of the models."""
    address: str | None = None
    """A cluster's address, or `auto`. With none, Ray starts on this machine and listens on loopback only."""
