"""Printing the log, and text that comes from files and models."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def allow_any_text() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every locale has α.


@contextmanager
def showing_the_log(handler: logging.Handler | None = None) -> Iterator[None]:
    """By default on standard error. Outside this, only warnings are shown."""
    log, handler = logging.getLogger("leanagentrl"), handler or logging.StreamHandler()
    log.addHandler(handler)
    log.propagate = False  # A library may give the root a handler of its own.
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.propagate = True


def printable(text: str) -> str:
    """Control characters are spelt out, so that a file's name or content cannot drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
