"""Rolecall turns documents into a table of events, with rules learned from a few examples."""

import os

# These libraries report usage unless told otherwise before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
