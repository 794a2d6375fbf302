"""What this user has agreed to. A project folder may come from anyone, so this is kept outside it."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from platformdirs import user_config_path

from rolecall.core.files import write_text
from rolecall.core.fingerprint import fingerprint

_PLAIN_SEGMENT = re.compile(r"[a-z]{0,12}|v\d[a-z]{0,5}\d?|hidden-[0-9a-f]{4}")


def without_secrets(address: str) -> str:
    """The URL as a project may hold it. Gateways take a key in nearly any part of one."""
    parts = urlsplit(address)
    path = "/".join(
        segment if _PLAIN_SEGMENT.fullmatch(segment) else f"hidden-{fingerprint(segment)[:4]}"
        for segment in parts.path.split("/")
    )
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], path, "", ""))


def agree(project: Path, name: str, address: str = "") -> str:
    """For when the user names a server or a model. Returns the address as the project may store it."""
    _keep(_entry(project, name, without_secrets(address)), address)
    return without_secrets(address)


def agreed(project: Path, name: str, stored: str = "") -> str | None:
    """The whole address behind a stored one, or None if this user has not named it for this project."""
    for address in (without_secrets(stored), stored):  # Format 1 stored it whole.
        with suppress(OSError):
            return _entry(project, name, address).read_text(encoding="utf-8") or stored
    return None


def may_load(project: Path, model: str) -> bool:
    """A model's files can hold code, so it must be one that this user has named or already downloaded."""
    if agreed(project, model) is not None:
        return True
    from huggingface_hub import try_to_load_from_cache

    with suppress(OSError, ValueError):
        return not Path(model).exists() and isinstance(try_to_load_from_cache(model, "config.json"), str)
    return False


@contextmanager
def sealed(folder: Path) -> Iterator[None]:
    """For a cache that is unsafe to open if foreign or damaged: it is dropped unless as this user left it."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    if folder.exists() and agreed(folder, "seal") != _digest(folder):
        shutil.rmtree(folder)
    yield
    _keep(_entry(folder, "seal", ""), _digest(folder))


def _digest(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return fingerprint([(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files])


def _entry(project: Path, name: str, address: str) -> Path:
    return user_config_path("rolecall") / "agreed" / fingerprint(str(project.resolve()), [name, address])


def _keep(entry: Path, text: str) -> None:
    # With nowhere to keep it, the user is asked again.
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.parent.chmod(0o700)
        write_text(entry, text)
