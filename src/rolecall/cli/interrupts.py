"""Ctrl-C ends a long command at once. Every finished call is already in the record, so nothing is waited for.

Python runs a signal's handler only when it holds the interpreter's lock, which the local LLM's engine keeps
for seconds at a time. So this file also runs as a process of its own, which ends a command that is slow to.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

STOPPED = "Stopped. Run the same command again to go on."

_GRACE_SECONDS = 1
_SHOW_CURSOR = "\n\x1b[?25h"


@contextmanager
def stopping_at_once(tidy: Callable[[], None]) -> Iterator[None]:
    def stop(*_: object) -> None:
        try:
            tidy()  # It fails if the signal came in the middle of a write.
        finally:
            os.write(2, f"{STOPPED}\n".encode())
            os._exit(130)

    earlier = signal.signal(signal.SIGINT, stop)
    try:
        with _watched() if os.name == "posix" else nullcontext():
            yield
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextmanager
def _watched() -> Iterator[None]:
    command = [sys.executable, "-I", "-S", __file__, str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        assert watcher.stdin
        os.set_blocking(watcher.stdin.fileno(), False)
        earlier = signal.set_wakeup_fd(watcher.stdin.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(earlier)
            watcher.kill()


def _watch(command: int) -> None:
    """Reads the number of each signal that the command gets, until the command has ended."""

    def end(*_: object) -> None:
        if os.getppid() == command:
            os.write(2, f"{_SHOW_CURSOR if os.isatty(2) else ''}{STOPPED}\n".encode())
            os.kill(command, signal.SIGTERM)

    signal.signal(signal.SIGALRM, end)
    while numbers := os.read(0, 1):
        if signal.SIGINT in numbers and not signal.getitimer(signal.ITIMER_REAL)[0]:
            signal.alarm(_GRACE_SECONDS)


if __name__ == "__main__":
    _watch(int(sys.argv[1]))
