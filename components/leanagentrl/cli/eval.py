"""`larl eval`: the job with its training taken out, run as `larl run` would."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from leanagentrl.cli.options import Manifest, MetricsPort, Overrides, about
from leanagentrl.errors import InputError
from leanagentrl.spec.base import PATTERN_WORDS, URL_PATTERN
from leanagentrl.spec.endpoint import MODEL_KEY_VARIABLE
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml, validate


def evaluate(
    manifest: Manifest,
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="A checkpoint, or a run directory for its last one."),
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help=f"An OpenAI-compatible API. Its key is read from {MODEL_KEY_VARIABLE}."
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model's name at that API.")] = None,
    episodes: Annotated[
        int | None,
        typer.Option(
            "-k", "--episodes", min=1, max=1024, help="Episodes of each task.", show_default="the job's"
        ),
    ] = None,
    directory: Annotated[
        Path | None,
        typer.Option("--dir", help="Where the episodes and figures go.", show_default="runs/NAME-eval-MODEL"),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as one JSON object.")] = False,
    overrides: Overrides = None,
    metrics_port: MetricsPort = 9464,
) -> None:
    """Run a job's held-out tasks with its own model, a checkpoint or an endpoint. It resumes if cut short."""
    if checkpoint and endpoint:
        raise InputError("--checkpoint and --endpoint each name the model; give one")
    if (endpoint is None) != (model is None):
        raise InputError("--endpoint and --model go together; give both")
    if endpoint is not None and not re.match(URL_PATTERN, endpoint):
        raise InputError(f"--endpoint: expected {PATTERN_WORDS[URL_PATTERN]}")
    job = read_yaml(manifest, Job, overrides or ())
    if not job.spec.tasks.eval:
        raise InputError(f"{manifest}: spec.tasks.eval: name the tasks to evaluate on")

    from leanagentrl.cli.live import live_view
    from leanagentrl.run.directory import read_progress
    from leanagentrl.run.evaluated_model import exported, run_and_step
    from leanagentrl.run.local import run_locally

    run, step = run_and_step(checkpoint.resolve()) if checkpoint else (None, 0)
    label = re.sub(r"[^\w.]+", "-", f"{run.name}-step-{step}" if run else model or "base")[-100:]
    directory = (directory or Path("runs", f"{job.metadata.name}-eval-{label}")).resolve()
    other = {"name": model, "endpoint": {"url": endpoint}} if endpoint else None
    job = evaluation_of(job, episodes, other)
    with about(manifest), live_view(job, stderr=as_json) as view:
        if run:
            read_progress(directory, job)  # It refuses a training run's folder, before a model is put there.
            folder = exported(run, step, directory)
            job = evaluation_of(
                job, None, {"name": str(folder), "chatTemplate": job.spec.model.chat_template}
            )
        show = _print_json if as_json else view.watch
        run_locally(job, manifest.parent, directory, metrics_port, show, view.start)


def evaluation_of(job: Job, episodes: int | None, model: dict[str, Any] | None) -> Job:
    document = job.document()
    spec = document["spec"]
    spec["tasks"]["train"] = []
    if episodes:
        spec["evaluation"]["episodesPerTask"] = episodes
    if model:
        pool = spec.get("judge", {}).get("pool")
        if pool is not None and "model" not in pool:  # The judge stays the job's own model.
            pool |= {
                "model": job.spec.model.name,
                "revision": pool.get("revision") or job.spec.model.revision,
            }
        spec["model"] = model
    return validate(document, Job, "the options")


def _print_json(row: dict[str, Any]) -> None:
    print(json.dumps(row["evaluation"]))
