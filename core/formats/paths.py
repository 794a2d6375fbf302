"""Turns files, folders and globs into files, each with a name that can serve as its id."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rolecall.core.errors import InputError

STDIN = Path("-")
PROJECT_MARKER = "record.sqlite"

# Hidden files, Office's lock files, and what Windows and zip tools leave behind.
_CLUTTER = re.compile(r"\.|~\$|(Thumbs\.db|desktop\.ini|__MACOSX)$")


def expand(path: Path, exclude: Sequence[Path] = ()) -> list[Path]:
    """The files that a folder or a glob stands for, in a fixed order."""
    root = _fixed_part(path)
    if path.exists():
        found = [path]
    elif glob.has_magic(str(path)):
        found = [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
        in_projects = {p for p in found if any(_is_project(f) for f in p.parents if root in f.parents)}
        found = [p for p in found if p not in in_projects and not _CLUTTER.match(p.name)]
    else:
        raise InputError(f"{path}: No such file or directory")
    # Documents may be kept in a folder of their own inside the project's.
    excluded = {place.resolve() for place in exclude} - set(root.resolve().parents)
    seen: set[Path] = set()
    return list(dict.fromkeys(file for place in found for file in _walk(place, excluded, seen)))


def _is_project(folder: Path) -> bool:
    return (folder / PROJECT_MARKER).exists()


def _walk(path: Path, excluded: set[Path], seen: set[Path]) -> Iterator[Path]:
    real = Path(os.path.realpath(path))  # `resolve` raises on a link to itself.
    if real in seen or not excluded.isdisjoint([real, *real.parents]):
        return
    # A folder that cannot be listed is passed on, to fail as a file does.
    if not (path.is_dir() and os.access(path, os.R_OK | os.X_OK)):
        yield path
    elif not _is_project(path):
        # A link may lead back to a folder above it.
        seen.add(real)
        for child in sorted(path.iterdir()):
            if not _CLUTTER.match(child.name):
                yield from _walk(child, excluded, seen)


class Names:
    """A file's path from the working directory, or else from just above the folder that holds the inputs."""

    def __init__(self, given: Iterable[Path]) -> None:
        self._base = Path.cwd()
        roots = [_absolute(_fixed_part(path)) for path in given]
        outside = [root.parent for root in roots if not root.is_relative_to(self._base)]
        self._outside = Path(os.path.commonpath(outside)) if outside else self._base

    def of(self, file: Path) -> str:
        file = _absolute(file)
        base = next((b for b in (self._base, self._outside) if file.is_relative_to(b)), file.parent)
        return printable(file.relative_to(base).as_posix())


def printable(name: str) -> str:
    """A file name that is not UTF-8 could not be written to any output."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _fixed_part(path: Path) -> Path:
    return next(p for p in (path, *path.parents) if p.exists() or not glob.has_magic(str(p)))
