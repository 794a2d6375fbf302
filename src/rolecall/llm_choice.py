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
def choose(record: Record, llm: str | Llm | None, name: str = "llm") -> Iterator[Llm | None]:
    """The remembered LLM, or the given one, which is then remembered unless it proves to be bad input."""
    if llm is None:
        yield remembered(record, name)
        return
    with blame(name):
        chosen = llm if isinstance(llm, Llm) else Llm(spec=llm)
    before = {setting: record.setting(setting) for setting in (name, "writer_llm")}
    record.remember(name, chosen.model_dump())
    if name == "llm" and (before[name] or {}).get("spec") != chosen.spec:
        # Someone who moves to another LLM does not expect the old writer to keep getting their labels.
        record.remember("writer_llm", None)
    if chosen.is_remote:
        with suppress(OSError):
            _agreement(record, chosen).parent.mkdir(parents=True, exist_ok=True)
            _agreement(record, chosen).touch()
    try:
        yield chosen
    except InputError:
        for setting, value in before.items():
            record.remember(setting, value)
        raise


def _agreement(record: Record, llm: Llm) -> Path:
    return user_config_path("rolecall") / "agreed" / fingerprint(str(record.folder.resolve()), llm.identity)
