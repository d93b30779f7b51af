"""Ctrl-C and SIGTERM while a local run starts."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from leanagentrl.errors import INTERRUPTED_EXIT

STOPPED = "Stopped. Run the same command to carry on."

_GRACE_SECONDS = 5


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """A download or a build in another thread would keep the process alive to its end, and each of them is
    safe to cut short. Afterwards SIGTERM is like Ctrl-C, wherever the loop has no handler of its own."""
    signal.signal(signal.SIGTERM, _stop)
    # A shell starts its background jobs with Ctrl-C ignored.
    if heeded := signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray's prints a native stack trace.
        if heeded:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _stop(*_: object) -> None:
    deadline = threading.Timer(_GRACE_SECONDS, _leave)
    deadline.daemon = True
    deadline.start()
    # Native code that was cut short as it started, as Ray's may be, can crash while Python is torn down.
    atexit.register(os._exit, INTERRUPTED_EXIT)
    raise KeyboardInterrupt


def _leave() -> None:
    print(f"\n{STOPPED}", file=sys.stderr, flush=True)
    os._exit(INTERRUPTED_EXIT)
