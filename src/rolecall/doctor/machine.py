"""Checks of the installation and the machine."""

import platform
import shutil
from importlib import metadata
from pathlib import Path

import psutil
from packaging.requirements import Requirement
from platformdirs import user_cache_path

from rolecall.doctor.finding import Finding, failed, ok, warning

_GB = 10**9
_MEMORY_FOR_DEFAULTS = 8
_DISK_FOR_DOWNLOADS = 15
_DISK_TO_WORK = 2


def packages() -> Finding:
    wrong = []
    for needed in map(Requirement, metadata.requires("rolecall") or []):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        try:
            if not needed.specifier.contains(found := metadata.version(needed.name), prereleases=True):
                wrong.append(f"{needed} is needed, and {found} is installed")
        except metadata.PackageNotFoundError:
            wrong.append(f"{needed.name} is missing")
    if wrong:
        return failed(
            "packages", "; ".join(wrong), "Install Rolecall again, best in an environment of its own"
        )
    return ok("packages", f"Rolecall {metadata.version('rolecall')} on Python {platform.python_version()}")


def memory() -> Finding:
    free = psutil.virtual_memory().available / _GB
    detail = f"{free:.1f} GB available"
    if free < _MEMORY_FOR_DEFAULTS:
        fix = "Close other programs, or use an LLM on a server (--llm) and `optimize --no-mile`"
        return warning("memory", f"{detail}, and the default models want {_MEMORY_FOR_DEFAULTS}", fix)
    return ok("memory", detail)


def disk(project: Path, *, will_download: bool) -> Finding:
    needs = [(project.resolve(), _DISK_TO_WORK)]
    needs += [(user_cache_path("rolecall"), _DISK_FOR_DOWNLOADS)] if will_download else []
    for folder, wanted in needs:
        if (free := _free(folder)) < wanted:
            return warning("disk", f"{free:.1f} GB free for {folder}", f"Make room for {wanted} GB")
    return ok("disk", f"{_free(project.resolve()):.0f} GB free")


def _free(folder: Path) -> float:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / _GB
