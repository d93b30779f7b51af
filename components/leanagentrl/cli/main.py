"""The larl command. Each subcommand imports what it needs itself, so that the quick ones start quickly."""

import logging
import os
import sys
from importlib.util import find_spec

import typer

from leanagentrl.cli.audit import audit
from leanagentrl.cli.audit_oracle import audit_oracle
from leanagentrl.cli.eval import evaluate
from leanagentrl.cli.export import export
from leanagentrl.cli.init import init
from leanagentrl.cli.prove import prove
from leanagentrl.cli.render import render
from leanagentrl.cli.report import report
from leanagentrl.cli.run import run
from leanagentrl.cli.score import score
from leanagentrl.cli.tasks import tasks as task_commands
from leanagentrl.cli.terminal import allow_any_text, printable
from leanagentrl.cli.validate import validate
from leanagentrl.cli.warm_start import warm_start
from leanagentrl.errors import InfrastructureError, InputError, RunError

_LIGHT_COMMANDS = ("validate", "score", "audit")

app = typer.Typer(
    help="Train terminal agents by reinforcement learning, with process rewards verified by Lean.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


for command in (
    init,
    validate,
    run,
    render,
    evaluate,
    report,
    export,
    score,
    prove,
    audit,
    audit_oracle,
    warm_start,
):
    app.command("eval" if command is evaluate else None)(command)
app.add_typer(task_commands, name="tasks")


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
        app()
    except ModuleNotFoundError as error:
        sys.exit(f"error: {_lacking(error, sys.argv[1])}")
    except (InputError, InfrastructureError, RunError) as error:
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
