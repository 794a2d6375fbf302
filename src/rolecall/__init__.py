"""Rolecall turns documents into a table of events, with rules learned from a few examples."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

# These libraries report usage unless told otherwise before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from rolecall.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # The API loads on first use, so that `--help` does not wait for it. Submodules are not in it.
        if find_spec(f"rolecall.{name}") or (name.startswith("_") and name != "__all__"):
            raise AttributeError(name)
        return getattr(import_module("rolecall.api"), name)
