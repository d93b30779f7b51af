"""The larl command. Each subcommand imports what it needs itself, so that the quick ones start quickly."""

import logging
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from ruamel.yaml import YAML

from leanagentrl.cli.audit import audit
from leanagentrl.cli.audit_oracle import audit_oracle
from leanagentrl.cli.eval import evaluate
from leanagentrl.cli.export import export
from leanagentrl.cli.export_verdict import prove
from leanagentrl.cli.init import init
from leanagentrl.cli.options import Manifest, MetricsPort, Overrides, about
from leanagentrl.cli.report import report
from leanagentrl.cli.score import score
from leanagentrl.cli.tasks import tasks as task_commands
from leanagentrl.cli.terminal import printable
from leanagentrl.cli.validate import validate
from leanagentrl.cli.warm_start import warm_start
from leanagentrl.errors import InfrastructureError, InputError, RunError
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml

_LIGHT_COMMANDS = ("validate", "score", "audit")

app = typer.Typer(
    help="Train terminal agents by reinforcement learning, with process rewards verified by Lean.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def run(
    manifest: Manifest,
    directory: Annotated[
        Path | None, typer.Option("--dir", help="The run directory.", show_default="runs/NAME")
    ] = None,
    overrides: Overrides = None,
    metrics_port: MetricsPort = 9464,
) -> None:
    """Train on this machine. If the run directory holds the run, carry on from its last checkpoint."""
    job = read_yaml(manifest, Job, overrides or ())

    from leanagentrl.cli.live import live_view
    from leanagentrl.run.local import run_locally

    directory = directory or Path("runs", job.metadata.name)
    with about(manifest), live_view(job) as watcher:
        run_locally(job, manifest.parent, directory.resolve(), metrics_port, watcher)


def render(manifest: Manifest, overrides: Overrides = None) -> None:
    """Print the Kubernetes objects that the operator would create."""
    from leanagentrl.manifests import children
    from leanagentrl.manifests.settings import Settings

    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.version = (1, 1)  # What kubectl reads: a string such as `on` must be quoted.
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump_all(children.render(read_yaml(manifest, Job, overrides or ()), Settings()), sys.stdout)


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
    try:
        app()
    except ModuleNotFoundError as error:
        sys.exit(f"error: {_lacking(error, sys.argv[1])}")
    except (InputError, InfrastructureError, RunError) as error:
        print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
