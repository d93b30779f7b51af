"""`larl warm-start`."""

import asyncio
from pathlib import Path
from random import Random
from typing import Annotated

import typer

from leanagentrl.cli.options import Overrides
from leanagentrl.errors import InputError
from leanagentrl.spec.job import Job
from leanagentrl.spec.reading import read_yaml

_PROGRESS_LINES = 20
_MOST_MOVES = 20_000


def warm_start(
    manifest: Annotated[
        Path, typer.Argument(metavar="JOB.yaml", help="The job whose model is to be started.")
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    demonstrations: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Chats, a JSON line each.", show_default="the games' oracles play"),
    ] = None,
    mistakes: Annotated[
        float, typer.Option(min=0, max=1, help="The share of the oracles' moves to play at random.")
    ] = 0,
    updates: Annotated[int, typer.Option(min=1, help="Optimiser steps.")] = 100,
    batch_size: Annotated[int, typer.Option(min=1, help="Replies in an update.")] = 16,
    learning_rate: Annotated[float, typer.Option(min=1e-9, max=1, help="AdamW's.")] = 2e-5,
    overrides: Overrides = None,
) -> None:
    """Teach a job's model by imitation, and write a model folder that runs can start from."""
    from leanagentrl.games.demonstrations import Demonstration, OraclePlayer, read_demonstrations
    from leanagentrl.games.tasks import game_tasks
    from leanagentrl.run.model_files import ModelFiles
    from leanagentrl.verifier.custom import read_custom
    from leanagentrl.verifier.pool import LeanPool

    spec, base = read_yaml(manifest, Job, overrides or ()).spec, manifest.parent
    if demonstrations and mistakes:
        raise InputError("--mistakes is for the oracles' play; leave it out with --demonstrations")
    if output.exists():
        raise InputError(f"--output {output} exists; give a new folder")
    if not output.parent.is_dir():
        raise InputError(f"--output {output}: there is no folder {output.parent}; make it first")
    files = ModelFiles(spec.model, f"{manifest}: spec.model.name", base)
    files.check()

    async def played() -> list[Demonstration]:
        games = [source.game for source in spec.tasks.train if source.game]
        tasks = [task for game in games for task in game_tasks(game, base, held_out=False)]
        if not tasks:
            raise InputError(f"{manifest}: spec.tasks.train has no game to play; give --demonstrations")
        async with LeanPool(1, read_custom(spec.rewards.lean, base)) as pool:
            player = OraclePlayer(spec.agent, pool, Random(spec.seed), mistakes)
            return await player.play(tasks, min(updates * batch_size, _MOST_MOVES))

    shown = read_demonstrations(demonstrations) if demonstrations else asyncio.run(played())

    from leanagentrl.agent.chat import Chat
    from leanagentrl.games.warm_start import Imitator, encode

    folder = files.fetch_description()
    chat = Chat(folder, spec.model.chat_template, spec.agent.max_context_tokens)
    examples = [encode(chat, each, spec.agent.stop) for each in shown]
    files.fetch_weights(folder)
    imitator = Imitator(folder, learning_rate, spec.seed)
    for update, loss in enumerate(imitator.train(examples, updates, batch_size), 1):
        if update % max(1, updates // _PROGRESS_LINES) == 0:
            print(f"Update {update}: {loss:.3f} nats a token", flush=True)
    try:
        imitator.save(chat, output)
    except OSError as error:
        raise InputError(f"--output {output}: {error.strerror}") from None
    print(f"Wrote {output}. Name it in spec.model.name.")
