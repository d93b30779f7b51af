"""`larl prove`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from leanagentrl.errors import InputError

_CUSTOM_ADVICE = (
    "The kernel cannot evaluate `partial` functions, hashes, or String's `contains`, `splitOn` and "
    "`replace`. In spec.rewards.lean, use `occursIn (bytes part) (bytes text)` and the like."
)


def prove(
    path: Annotated[Path, typer.Argument(metavar="GROUP.json", help="A file in a run's episodes/N folder.")],
    episode: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Only this episode. The first is 0.")
    ] = None,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path("verdict.lean"),
    workflow: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The task's workflow.yaml, if the group does not hold it."),
    ] = None,
    check: Annotated[bool, typer.Option(help="Run Lean on the file, and so any Lean in the group.")] = True,
    minutes: Annotated[float, typer.Option(min=0, max=10_000, help="Lean's time limit.")] = 60,
    gigabytes: Annotated[
        float | None,
        typer.Option(min=0.1, max=10_000, help="Lean's memory limit.", show_default="3/4 of the machine's"),
    ] = None,
) -> None:
    """Write a stored verdict as a Lean theorem, and have the kernel check it."""
    from leanagentrl.recheck.kernel import difference, objection
    from leanagentrl.recheck.source import lean_source
    from leanagentrl.recheck.stored import read_stored

    if output.suffix != ".lean":
        raise InputError(f"--output {output}: give a name that ends in .lean")
    group = read_stored(path, workflow)
    if episode is not None and episode >= len(group.episodes):
        raise InputError(f"--episode {episode}: {path} has the episodes 0 to {len(group.episodes) - 1}")
    try:
        output.write_text(lean_source(group, episode), encoding="utf-8")
    except OSError as error:
        raise InputError(f"--output {output}: {error.strerror}") from None
    print(f"Wrote {output}.", flush=True)
    if not check:
        return

    memory = (
        gigabytes * 2**30 if gigabytes else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 / 4
    )
    problem = objection(output, seconds=minutes * 60, megabytes=int(memory / 2**20))
    if problem is None:
        print(
            f"The kernel accepts the verdict on {'the group' if episode is None else f'episode {episode}'}."
        )
    elif wrong := difference(group):
        sys.exit(f"{path}: the kernel refuses the verdict: {wrong}")
    else:
        stuck = (
            f"{path}: the compiled verifier gives this verdict, but the kernel cannot check it.\n{problem}"
        )
        sys.exit(f"{stuck}\n{_CUSTOM_ADVICE}" if group.custom else stuck)
