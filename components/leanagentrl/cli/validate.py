"""`larl validate`. It needs no extra, unless there is Lean to ask."""

from functools import partial
from typing import Annotated

import typer

from leanagentrl.cli.options import Manifest, Overrides, about
from leanagentrl.imports import lasting_objects
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml


def validate(
    manifest: Manifest,
    overrides: Overrides = None,
    cluster: Annotated[
        bool,
        typer.Option("--cluster", help="The tasks and the model are on a cluster: do not look for them."),
    ] = False,
) -> None:
    """Check a manifest, its tasks and its model, without training."""
    spec, base = read_yaml(manifest, Job, overrides or ()).spec, manifest.parent

    with lasting_objects(), about(manifest):
        from leanagentrl.run.checks import check_judge_is_named, check_with_lean, load_tasks
        from leanagentrl.toolchain import cache_dir
        from leanagentrl.verifier.build import is_built
        from leanagentrl.verifier.custom import read_custom

        train, held_out = ([], []) if cluster else load_tasks(spec, base, cache_dir() / "tasks")
        if not cluster:
            from leanagentrl.run.model_files import check_models

            check_models(spec, base)
        check_judge_is_named(spec, train + held_out)
        lean_is_away = cluster and spec.rewards.lean and spec.rewards.lean.path
        custom = None if lean_is_away else read_custom(spec.rewards.lean, base)
        if asks_lean := not lean_is_away and (custom or is_built()):
            from leanagentrl.verifier.pool import LeanPool

            check_with_lean(spec, train + held_out, partial(LeanPool, 1, custom))
    tasks = "" if cluster else f": {len(train)} tasks to train on, {len(held_out)} held out"
    print(f"{manifest} is valid{tasks}.")
    if not asks_lean:
        why = "The job's Lean is on the cluster" if lean_is_away else "Lean is not installed yet"
        print(f"{why}. It will check the reward weights and workflows when a run starts.")
