"""The larl command's entry point, which turns failures into messages and exit codes."""

import logging
import os
import sys
from importlib.util import find_spec

from leanagentrl.cli.terminal import allow_any_text, printable
from leanagentrl.errors import INTERRUPTED_EXIT, InfrastructureError, InputError, RunError
from leanagentrl.imports import lasting_objects

_LIGHT_COMMANDS = ("validate", "score", "audit")


def _lacking(error: ModuleNotFoundError, command: str) -> str:
    """With the smaller extra there already, what is missing is in the larger."""
    extra = "verifier" if command in _LIGHT_COMMANDS and not find_spec("lean_interact") else "all"
    return (
        f"`larl {command}` needs the `{extra}` extra ({error}); "
        f"install again in the same way, as leanagentrl[{extra}]"
    )


def main() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    logging.getLogger("leanagentrl").setLevel(logging.INFO)
    allow_any_text()
    try:
        with lasting_objects():
            from leanagentrl.cli.app import app
        app()
    except KeyboardInterrupt:  # While it imports. After that, typer does the same.
        sys.exit(INTERRUPTED_EXIT)
    except ModuleNotFoundError as error:
        sys.exit(f"error: {_lacking(error, sys.argv[1])}")
    except (InputError, InfrastructureError, RunError) as error:
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
