"""What `doctor` reports."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, computed_field

from rolecall.core.errors import RolecallError


class Finding(BaseModel):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


class Diagnosis(BaseModel):
    findings: list[Finding]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        """Nothing failed. A warning is something that a later command may have to wait for, or run into."""
        return all(finding.status != "failed" for finding in self.findings)


def ok(check: str, detail: str) -> Finding:
    return Finding(check=check, status="ok", detail=detail)


def warning(check: str, detail: str, fix: str) -> Finding:
    return Finding(check=check, status="warning", detail=detail, fix=fix)


def failed(check: str, detail: str, fix: str) -> Finding:
    return Finding(check=check, status="failed", detail=detail, fix=fix)


def attempt(check: str, action: Callable[[], str], fix: str = "") -> Finding:
    """The action returns what it found. With no `fix`, its errors must carry their own."""
    try:
        return ok(check, action())
    except (RolecallError, OSError, ValueError) as error:
        return failed(check, str(error), fix)
