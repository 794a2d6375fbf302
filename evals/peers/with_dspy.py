"""DSPy: a typed signature for each event type, with labelled demonstrations or with GEPA's instructions."""

import json
import os
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15
from dspy.utils.exceptions import DSPyError

from rolecall.agents.llm.messages import BadReply
from rolecall.core import scoring
from rolecall.core.documents import Document
from rolecall.core.files import write_text
from rolecall.core.fingerprint import fingerprint
from rolecall.evals.peers.task import Passage, Reader, Task, Values, read_all

# Otherwise DSPy downloads a price list on its first call.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"

_PROVIDER = "benchmark"
_REFLECTION_TOKENS = 1500


class _Compiled(ABC):
    """One program for each type, saved as soon as it is compiled."""

    @abstractmethod
    def compile(self, task: Task, kind: str) -> Any: ...

    def learn(self, task: Task) -> None:
        for kind in task.schema.types:
            if not _file(task, kind).exists():
                # Its own cache stays on while it learns, as ours does.
                dspy.configure_cache(enable_disk_cache=False, enable_memory_cache=True)
                with dspy.context(lm=_lm(task, cache=True), adapter=_adapter(task)):
                    program = self.compile(task, kind)
                write_text(_file(task, kind), json.dumps(program.dump_state()))

    def extract(self, task: Task, documents: list[Document]) -> list[Document]:
        return read_all(task, documents, partial(_reader, task))


class FewShot(_Compiled):
    def compile(self, task: Task, kind: str) -> Any:
        examples = _examples(task, kind)
        return dspy.LabeledFewShot(k=len(examples)).compile(_program(task, kind), trainset=examples)


class Gepa(_Compiled):
    def compile(self, task: Task, kind: str) -> Any:
        reflection = _lm(task, cache=True).copy(
            temperature=1.0, max_tokens=task.max_tokens + _REFLECTION_TOKENS
        )
        optimizer = dspy.GEPA(
            partial(_feedback, task, kind), auto="light", reflection_lm=reflection, num_threads=task.llm.width
        )
        return optimizer.compile(_program(task, kind), trainset=_examples(task, kind))


def _feedback(task: Task, kind: str, gold: Any, pred: Any, *_: Any) -> Any:
    """Our score for the event, and in words what was wrong, which is what GEPA reflects on."""
    mention, labels = next(pair for pair in task.examples(kind) if task.passage(pair[0]).text == gold.text)
    found = task.grounded(mention, pred.toDict())
    remarks = []
    for role in task.schema.types[kind].roles:
        right, given = scoring.of_role(labels, role), scoring.of_role(found, role)
        if scoring.count(right, given).errors:
            remarks.append(f"For {role} you gave {pred[role]}, but the answer is {gold[role]}.")
        else:
            remarks.append(f"{role} is right.")
    return dspy.Prediction(score=scoring.count(labels, found).f1 / 100, feedback=" ".join(remarks))


def _reader(task: Task, kind: str) -> Reader:
    program = _program(task, kind)
    program.load_state(json.loads(_file(task, kind).read_bytes()))
    lm = _lm(task, cache=False)

    def read(passage: Passage) -> Values:
        try:
            with dspy.context(lm=lm, adapter=_adapter(task)):
                values: Values = program(**passage._asdict()).toDict()
        except DSPyError as error:
            raise BadReply(str(error)) from None
        return values

    return read


def _program(task: Task, kind: str) -> Any:
    fields = {name: (str, dspy.InputField()) for name in Passage._fields}
    roles = {role: (list[str], dspy.OutputField()) for role in task.schema.types[kind].roles}
    return dspy.Predict(dspy.Signature(fields | roles, task.instruction(kind)))


def _examples(task: Task, kind: str) -> list[Any]:
    roles = task.schema.types[kind].roles
    return [
        dspy.Example(
            **task.passage(mention)._asdict(),
            **{role: [argument.text for argument in scoring.of_role(labels, role)] for role in roles},
        ).with_inputs(*Passage._fields)
        for mention, labels in task.examples(kind)
    ]


def _lm(task: Task, *, cache: bool) -> Any:
    access = lm15.AccessPolicy(provider=_PROVIDER, base_url=task.llm.address)
    lm15.register_provider(
        lm15.ProviderDefinition.chat(access, compat=lm15.OpenAIChatCompat()),
        supports=lm15.ModelSupport(response_schema=task.holds_to_schema),
        replace=True,
    )
    return dspy.LM(
        f"{_PROVIDER}/{task.llm.model}",
        api_key=task.key,
        temperature=task.temperature,
        max_tokens=task.max_tokens,
        cache=cache,
    )


def _adapter(task: Task) -> Any:
    """The JSON adapter is the one for a server that enforces a schema."""
    return dspy.JSONAdapter() if task.holds_to_schema else dspy.ChatAdapter()


def _file(task: Task, kind: str) -> Path:
    return task.learned / f"{fingerprint(kind)[:8]}.json"
