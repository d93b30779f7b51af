"""Where a job's model and tasks come from."""

from typing import Literal, Self

from pydantic import Field, model_validator

from leanagentrl.spec.base import COMMIT_PATTERN, REGISTRY_PATTERN, SPLIT_PATTERN, URL_PATTERN, Section, Text
from leanagentrl.spec.endpoint import ModelEndpoint
from leanagentrl.spec.games import GameSource


class Model(Section):
    name: Text
    """A model on the Hugging Face Hub, a folder that holds one, or the HTTP(S) URL of a git repository."""
    revision: Text | None = None
    """The Hub branch, tag or commit, by default the main branch. For git it is required, and is a whole
    commit hash."""
    chat_template: Text | None = None
    """A Jinja chat template to use in place of the model's own."""
    endpoint: ModelEndpoint | None = None
    """An API that serves the model as `name`. Such a model can be evaluated, and not trained."""


class _Repository(Section):
    commit: str = Field(pattern=COMMIT_PATTERN)
    """A whole commit hash. A branch could move, and change the tasks of a run that restarts."""
    path: Text = "."
    """The folder, zip file or file of rows in the repository."""


class GitTasks(_Repository):
    url: str = Field(pattern=URL_PATTERN)
    """A repository, over HTTP or HTTPS."""


class HubTasks(_Repository):
    name: Text
    """A data set on the Hugging Face Hub."""
    split: str | None = Field(default=None, pattern=SPLIT_PATTERN)
    """The split, for a data set of SWE-bench or SWE-rebench rows."""


class TaskSource(Section):
    exactly_one_of = ("path", "builtin", "git", "hub", "game")

    path: Text | None = None
    """A task folder in Harbor's format, a folder or zip file of them, or SWE rows in a `.jsonl` or
    `.parquet` file. A relative path starts at the manifest's folder, or on a cluster at the root of the
    storage volume."""
    builtin: Literal["file-chores", "file-chores-held-out"] | None = None
    """A set of tasks that ships with leanagentrl."""
    git: GitTasks | None = None
    """Tasks in a git repository."""
    hub: HubTasks | None = None
    """Tasks in a data set."""
    game: GameSource | None = None
    """Instances of a game. Those under `eval` are drawn from starts that are never trained on."""
    name: Text | None = None
    """The source's name in evaluations. The default is that of its folder, repository or data set."""
    weight: float | None = Field(default=None, gt=0)
    """Its share of the training draws, relative to the others'. With none, all tasks come equally often."""
    include: list[Text] = Field(default=[], max_length=4096)
    """If given, only the tasks with these names are used. A name may hold `*`."""
    exclude: list[Text] = Field(default=[], max_length=4096)
    """The tasks with these names are left out. A name may hold `*`."""
    skip_unusable: bool = False
    """Leave out the tasks that cannot run, with a warning, where they would stop the job from starting."""
    registry: str | None = Field(default=None, pattern=REGISTRY_PATTERN)
    """Where `larl tasks build` puts the images of the tasks that have only a Dockerfile."""
    offline: bool = False
    """Give its tasks no network, and run even those whose task.toml asks for one."""
    keep_processes: bool | None = None
    """Whether what the agent leaves running lives through the tests. By default it does in tasks whose files
    show a sign of needing that."""

    @model_validator(mode="after")
    def _filters_no_game(self) -> Self:
        if self.game and (self.include or self.exclude):
            raise ValueError("include and exclude are not for a game; set game.instances instead")
        return self


class Tasks(Section):
    train: list[TaskSource] = Field(default=[], max_length=64)
    """The tasks to train on. With none, the job only evaluates the model."""
    eval: list[TaskSource] = Field(default=[], max_length=64)
    """Held-out tasks, run before the first update and after the last."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.train or self.eval):
            raise ValueError("give train, eval or both")
        if 0 < sum(source.weight is not None for source in self.train) < len(self.train):
            raise ValueError("give a weight to every source in train, or to none")
        if any(source.weight for source in self.eval):
            raise ValueError("every held-out task is run, so remove weight from the sources in eval")
        return self
