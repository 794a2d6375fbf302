"""How a run tells its caller where it is."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class Update:
    task: str
    """An event type, or the name of a whole job."""
    note: str
    done: int = 0
    total: int | None = None
    is_result: bool = False
    """The note reports a finished step, and is worth keeping on screen."""


OnProgress = Callable[[Update], None]


def counter(on_progress: OnProgress, task: str, note: str, total: int) -> Callable[[], None]:
    """Announces a job of `total` parts, and returns what to call after each."""
    done = count(1)
    on_progress(Update(task, note, 0, total))
    return lambda: on_progress(Update(task, note, next(done), total))
