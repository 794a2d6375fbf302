"""Finds the examples in the README and the manual."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)
_PROGRAM = re.compile(r"(?:^|&& |\| )(?:\.venv/bin/)?(?:rolecall|python main\.py) (.*)")
_SYNOPSIS = re.compile(r"\[|\.\.\.")
# These need public data, a server, a cluster, a download, or hours.
_NEEDS_MORE = re.compile(
    r"^bench |--(?:writer-)?llm (?!local\b)|--(?:engine|address|chroma-url|download|preset|backbone)\b"
    r"|^(?:batch import|rules share)|slice_|(?:rams|wikievents|docee|phee)/"
)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    runs: bool
    """False after a line `<!-- not run: WHY -->`."""


@dataclass(frozen=True)
class Command:
    line: str
    """What follows the program's name."""

    @property
    def is_synopsis(self):
        return any(_SYNOPSIS.search(word) for word in self.words if " " not in word)

    @property
    def runs(self):
        return not (self.is_synopsis or _NEEDS_MORE.search(" ".join(self.words)))

    @property
    def words(self):
        """Up to a pipe or a redirection."""
        words = shlex.split(self.line, comments=True)
        return words[: next((at for at, word in enumerate(words) if word in ("|", ">", "<", "&&")), None)]


def blocks(page):
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [Block(language, text, not excused) for excused, language, text in found]


def commands(block):
    lines = block.text.replace("\\\n", " ").splitlines() if block.language in ("", "bash", "sh") else []
    return [Command(match[1]) for line in lines if (match := _PROGRAM.search(line))]
