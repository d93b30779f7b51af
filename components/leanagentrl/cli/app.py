"""The commands. Each imports what it needs itself, so that the quick ones start quickly."""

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
from leanagentrl.cli.validate import validate
from leanagentrl.cli.warm_start import warm_start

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
