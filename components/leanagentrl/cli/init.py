"""`larl init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from leanagentrl.errors import InputError

STARTER = Path(__file__).with_name("demo.yaml")
"""It is examples/demo.yaml: a link in a checkout, and a copy in a wheel."""


def init(
    manifest: Annotated[Path, typer.Argument(metavar="[FILE]", help="The file to write.")] = Path("job.yaml"),
) -> None:
    """Write a starter job, which trains a small model on built-in tasks with no GPU."""
    content = STARTER.read_bytes()
    if manifest.is_dir():
        raise InputError(f"{manifest} is a folder; name a file, such as {manifest / 'job.yaml'}")
    try:
        with manifest.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{manifest} exists; name another file, as in `larl init other.yaml`") from None
    except OSError as error:
        raise InputError(f"{manifest} cannot be written: {error.strerror}") from None
    print(f"Wrote {manifest}. To train it: larl run {shlex.quote(str(manifest))}")
