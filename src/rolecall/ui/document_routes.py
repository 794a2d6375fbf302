"""Listing, correcting, exporting and auditing. An id may hold any character, so none is in a path."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response
from pydantic import validate_call

from rolecall.core import formats
from rolecall.core.errors import InputError
from rolecall.memory.listing import Order, Show
from rolecall.project import Project
from rolecall.review import Page
from rolecall.review.audit import Audit
from rolecall.review.editor import Reviewed
from rolecall.tools.explanation import Explanation

Action = Literal[
    "accept", "add_value", "fix_value", "delete_value", "add_event", "fix_event", "delete_event", "undo"
]


def router(project: Project) -> APIRouter:
    routes, review = APIRouter(), project.review

    @routes.get("/documents")
    def documents(
        search: Annotated[str, Query(max_length=200)] = "",
        show: Show | Literal["next"] = "all",
        event_type: str | None = None,
        order: Order = "certainty",
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=500)] = 50,
    ) -> Page:
        if show == "next":
            queue = review.label_next()
            return Page(total=len(queue), documents=queue)
        return review.documents(
            search, show=show, event_type=event_type, order=order, offset=offset, limit=limit
        )

    @routes.get("/document")
    def document(document: str) -> Reviewed:
        return review.document(document)

    @routes.post("/edit")
    def edit(
        document: Annotated[str, Body()],
        version: Annotated[str, Body()],
        action: Annotated[Action, Body()],
        arguments: Annotated[dict[str, Any], Body()],
    ) -> Reviewed:
        validate_call(getattr(review.edit(document, version), action))(**arguments)
        return review.document(document)

    @routes.get("/why")
    def why(document: str, event: int, role: str) -> Explanation:
        return project.why(document, role, event=event)[0]

    @routes.get("/export")
    def export(suffix: str, labels: bool = False) -> Response:
        if suffix not in formats.OUTPUT_SUFFIXES:
            raise InputError(f"The formats are {', '.join(formats.OUTPUT_SUFFIXES)}")
        with TemporaryDirectory() as folder:
            path = Path(folder) / f"export{suffix}"
            review.export(path, labels=labels)
            return Response(path.read_bytes(), media_type="application/octet-stream")

    @routes.get("/audit")
    def audit(number: int | None = None) -> object:
        latest = review.latest_audit()
        return latest and _audit_view(latest, number)

    @routes.post("/audit/draw")
    def draw(size: Annotated[int, Body(embed=True)]) -> object:
        return _audit_view(review.audit(size, new=True), None)

    @routes.post("/audit/mark")
    def mark(
        audit: Annotated[int, Body()],
        number: Annotated[int, Body()],
        correct: Annotated[bool | None, Body()] = None,
    ) -> object:
        latest = review.latest_audit()
        if not latest or latest.id != audit:
            raise InputError("Another sample has been drawn since. Reload the page")
        latest.mark(number, correct)
        return _audit_view(latest, None)

    return routes


def _audit_view(audit: Audit, number: int | None) -> object:
    """With that item, or else the first that is not checked."""
    answers = audit.answers()
    number = number or (answers.index(None) + 1 if None in answers else None)
    return {"report": audit.report(), "answers": answers, "item": number and audit.item(number)}
