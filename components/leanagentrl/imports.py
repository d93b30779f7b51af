"""Most of a run's start goes on imports, in each of its processes. These make them cheaper."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting_objects() -> Iterator[None]:
    """For large imports. The collector would walk their objects again and again, and free none."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_transformers_without_models() -> None:
    """For a process that needs only tokenizers and configurations. transformers looks for torch once, as it
    is imported, and if it finds it, then even those take seconds more and hundreds of megabytes."""
    if "torch" in sys.modules:
        return
    sys.modules["torch"] = None  # type: ignore[assignment]
    logging.disable(logging.WARNING)  # That it has found no torch.
    try:
        import transformers  # noqa: F401
    finally:
        logging.disable(logging.NOTSET)
        del sys.modules["torch"]
