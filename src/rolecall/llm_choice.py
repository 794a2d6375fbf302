"""The LLMs that a project remembers, and this user's agreement to send documents to them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_config_path

from rolecall.agents.llm.providers import Llm
from rolecall.core.errors import InputError
from rolecall.core.files import blame
from rolecall.core.fingerprint import fingerprint
from rolecall.memory.record import Record


def parse(llm: str | Llm | None) -> Llm | None:
    with blame("llm"):
        return Llm(spec=llm) if isinstance(llm, str) else llm


def remembered(record: Record, name: str = "llm") -> Llm | None:
    """A project folder may come from anyone, so a server in it counts only once this user has named it."""
    stored = record.setting(name)
    with blame(str(record.folder)):
        llm = stored and Llm.model_validate(stored)
    if llm and llm.is_remote and not _agreement(record, llm).exists():
        raise InputError(
            f"{record.folder} is set to send documents to {llm.name} at {llm.address}, which you have not "
            "chosen on this machine. Name an LLM once, with --llm and, if needed, --base-url"
        )
    return llm or None


@contextmanager
def choose(record: Record, llm: Llm | None, name: str = "llm") -> Iterator[Llm | None]:
    """The remembered LLM, or the given one, which is then remembered unless it proves to be bad input."""
    if llm is None:
        yield remembered(record, name)
        return
    before = {setting: record.setting(setting) for setting in (name, "writer_llm")}
    record.remember(name, llm.model_dump())
    if name == "llm" and (before[name] or {}).get("spec") != llm.spec:
        # Someone who moves to another LLM does not expect the old writer to keep getting their labels.
        record.remember("writer_llm", None)
    if llm.is_remote:
        with suppress(OSError):
            _agreement(record, llm).parent.mkdir(parents=True, exist_ok=True)
            _agreement(record, llm).touch()
    try:
        yield llm
    except InputError:
        for setting, value in before.items():
            record.remember(setting, value)
        raise


def _agreement(record: Record, llm: Llm) -> Path:
    return user_config_path("rolecall") / "agreed" / fingerprint(str(record.folder.resolve()), llm.identity)
