"""The trained model, as a tool."""

from typing import TYPE_CHECKING

from langchain_core.tools import BaseTool, tool

from rolecall.core.documents import Document, mentions
from rolecall.core.evidence import Prediction

if TYPE_CHECKING:
    from rolecall.mile.predictor import Predictor


def mile_tool(predictor: "Predictor") -> BaseTool:
    @tool
    def mile_extract(documents: list[Document]) -> dict[str, Prediction]:
        """Fill the documents' events with the small trained model.

        For each event, as `document#event`, it gives the arguments with their probabilities, rejected
        candidates, and similar labelled events. Events of a type that it does not know are left out.
        """
        events = [
            m for m in mentions(predictor.schema.respell(documents)) if m.event.type in predictor.schema.types
        ]
        return {m.key: prediction for m, prediction in zip(events, predictor.predict(events), strict=True)}

    return mile_extract
