"""`larl export`."""

from pathlib import Path
from typing import Annotated

import typer

from leanagentrl.cli.terminal import showing_the_log


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN_DIR", help="A run directory.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder to write. It must be new or empty.")],
    step: Annotated[
        int | None, typer.Option(metavar="N", help="The checkpoint's step.", show_default="the newest")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="The model that the run started from, if it has moved."),
    ] = None,
) -> None:
    """Write a checkpoint as a model folder that transformers and vLLM load."""
    from leanagentrl.run.export import export_checkpoint

    with showing_the_log():
        print(f"Wrote the weights of step {export_checkpoint(run, out, step, model)} to {out}.")
