"""`larl run`."""

from pathlib import Path
from typing import Annotated

import typer

from leanagentrl.cli.options import Manifest, MetricsPort, Overrides, about
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml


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
    with about(manifest), live_view(job) as view:
        run_locally(job, manifest.parent, directory.resolve(), metrics_port, view.watch, view.start)
