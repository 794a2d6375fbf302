"""LangExtract as its README advises: verbatim examples in order, and its schema constraints on."""

from collections import defaultdict
from functools import partial

import langextract as lx
from langextract.exceptions import LangExtractError
from langextract.factory import ModelConfig, create_model
from langextract.prompt_validation import PromptValidationLevel

from rolecall.agents.llm.messages import BadReply
from rolecall.core.documents import Document
from rolecall.evals.peers.task import Passage, Reader, Task, Values, read_all


class LangExtract:
    def learn(self, task: Task) -> None:
        """The labels go into its prompt as they are."""

    def extract(self, task: Task, documents: list[Document]) -> list[Document]:
        return read_all(task, documents, partial(_reader, task))


def _reader(task: Task, kind: str) -> Reader:
    examples = [
        lx.data.ExampleData(
            text=task.passage(mention).text,
            extractions=[
                lx.data.Extraction(extraction_class=a.role, extraction_text=a.text) for a in arguments
            ],
        )
        for mention, arguments in task.examples(kind)
    ]
    connection = {"api_key": task.key, "base_url": task.llm.address}
    sampling = {"temperature": task.temperature, "max_output_tokens": task.max_tokens}
    config = ModelConfig(model_id=task.llm.model, provider="openai", provider_kwargs=connection | sampling)
    model = create_model(config, examples=examples, use_schema_constraints=task.holds_to_schema)

    def read(passage: Passage) -> Values:
        try:
            result = lx.extract(
                passage.text,
                prompt_description=f"{task.instruction(kind)} List them in order of appearance.",
                examples=examples,
                model=model,
                use_schema_constraints=False,  # The model has them already.
                max_char_buffer=len(passage.text) + 1,  # One call reads the whole window.
                resolver_params={"suppress_parse_errors": False},  # So that failures can be counted.
                # The examples are verbatim already, and the check raises on one with no argument.
                prompt_validation_level=PromptValidationLevel.OFF,
                show_progress=False,
            )
        except LangExtractError as error:
            raise BadReply(str(error)) from None
        values = defaultdict(list)
        for extraction in result.extractions or []:
            values[extraction.extraction_class].append(extraction.extraction_text)
        return values

    return read
