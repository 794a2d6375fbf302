"""The models that a project remembers. Each counts only once this user has named it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import InputError
from rolecall.core.files import blame
from rolecall.memory import consent
from rolecall.memory.record import Record

_HOW_TO_NAME = {
    "llm": "Name an LLM once, with --llm and, if needed, --base-url",
    "writer_llm": "Name a writer once, with `optimize --writer-llm` and, if needed, --writer-base-url",
}


def parse(llm: str | Llm | None) -> Llm | None:
    with blame("llm"):
        return Llm(spec=llm) if isinstance(llm, str) else llm


def agree(project: Path, llm: Llm) -> Llm:
    """Notes that the user named it, and returns it as the project may store it."""
    if llm.provider == "local":
        consent.agree(project, llm.model)
    if not llm.is_remote:
        return llm
    return _at(llm, consent.agree(project, llm.name, llm.address))


def remembered(record: Record, name: str = "llm") -> Llm | None:
    if not (stored := record.setting(name)):
        return None
    with blame(str(record.folder)):
        llm = Llm.model_validate(stored)
    if llm.is_remote:
        if address := consent.agreed(record.folder, llm.name, llm.address):
            return _at(llm, address)
        use = f"send documents to {llm.name} at {consent.without_secrets(llm.address)}"
    elif llm.provider == "batch" or llm.model == Llm().model or consent.may_load(record.folder, llm.model):
        return llm
    else:
        use = f"load the model {llm.model}"
    raise InputError(
        f"{record.folder} is set to {use}, which you have not chosen on this machine. {_HOW_TO_NAME[name]}"
    )


@contextmanager
def choose(record: Record, llm: Llm | None, name: str = "llm") -> Iterator[Llm | None]:
    """The remembered LLM, or the given one, which is then remembered unless it proves to be bad input."""
    if llm is None:
        yield remembered(record, name)
        return
    stored = agree(record.folder, llm)
    with record.transaction():
        before = {setting: record.setting(setting) for setting in (name, "writer_llm")}
        record.remember(name, stored.model_dump())
        if name == "llm" and (before[name] or {}).get("spec") != llm.spec:
            # Someone who moves to another LLM does not expect the old writer to keep getting their labels.
            record.remember("writer_llm", None)
    try:
        yield llm
    except InputError:
        for setting, value in before.items():
            record.remember(setting, value)
        raise


def _at(llm: Llm, address: str) -> Llm:
    return llm.model_copy(update={"base_url": address}) if llm.base_url and address != llm.address else llm
