"""The LeanAgentRLJob resource."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from leanagentrl.spec.base import JOB_NAME_PATTERN, Section, Text
from leanagentrl.spec.general import GeneralWorkflow
from leanagentrl.spec.git import check_git_model
from leanagentrl.spec.harness import Harness
from leanagentrl.spec.judge import Judge, SecretKey
from leanagentrl.spec.method import Agent, Checkpoints, Evaluation, Rewards, Training
from leanagentrl.spec.roles import Inference, Learner, Pods, Rollout, Storage, Verifier
from leanagentrl.spec.sandbox import Sandbox
from leanagentrl.spec.sources import Model, Tasks

GROUP = "leanagentrl.io"
VERSION = "v1alpha1"
KIND = "LeanAgentRLJob"
PLURAL = "leanagentrljobs"

# Children add a role, an attempt and an index to the job's name, and must fit a 63-character label.
MAX_NAME_LENGTH = 40


class JobSpec(Section):
    model: Model
    """The model to train."""
    tasks: Tasks
    """What the model trains on and is tested on."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the order of the tasks and, on one machine, the sampling."""
    agent: Agent = Agent()
    """How the model acts in an episode."""
    harness: Harness | None = None
    """An outside harness that drives the model, in place of the built-in agent."""
    workflow: GeneralWorkflow | None = None
    """The general workflow of every task that has no workflow.yaml of its own."""
    judge: Judge | None = None
    """The model that formalises plans, labels steps and decides claims."""
    rewards: Rewards = Rewards()
    """The weights of the step reward, and its gate."""
    training: Training = Training()
    """The batch, the advantages, the loss and the optimiser."""
    evaluation: Evaluation = Evaluation()
    """When and how the held-out tasks are run."""
    checkpoints: Checkpoints = Checkpoints()
    """When checkpoints are written, and how many are kept."""
    sandbox: Sandbox = Sandbox()
    """The limits of an episode's sandbox."""
    coordinator: Pods = Pods()
    """The process that runs the loop."""
    rollout: Rollout = Rollout()
    """The workers that run episodes."""
    inference: Inference = Inference()
    """The replicas that sample from the model."""
    verifier: Verifier = Verifier()
    """The pool of Lean processes that pays the rewards."""
    learner: Learner = Learner()
    """The FSDP2 ranks that update the model."""
    storage: Storage = Storage()
    """Where the run directory lives on a cluster."""
    image_pull_secrets: list[Text] = Field(default=[])
    """Secrets in the job's namespace with which its images, the sandboxes' too, are pulled."""
    hugging_face_token: SecretKey | None = None
    """The token for a gated or private model on a cluster. On one machine it is read from `HF_TOKEN`."""
    git_credentials: SecretKey | None = None
    """For private git repositories on a cluster: a line `https://USER:TOKEN@HOST` for each server. On one
    machine they are read from `LARL_GIT_CREDENTIALS`."""
    backoff_limit: int = Field(default=6, ge=0)
    """How often in a row the operator restarts a failed run. A new checkpoint resets the count."""
    suspend: bool = False
    """`true` checkpoints the run and deletes its pods. `false` resumes it."""
    active_deadline_seconds: int | None = Field(default=None, ge=1, lt=2**31)
    """The job checkpoints and fails this long after it was applied or last resumed."""
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0, lt=2**31)
    """The job is deleted this long after it has succeeded or failed. Its run directory stays."""
    queue_name: str | None = Field(default=None, pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=63)
    """A LocalQueue of Kueue, which admits the coordinator, learner, inference and judge pods together."""

    @model_validator(mode="after")
    def _can_use_its_model(self) -> Self:
        if self.model.endpoint and self.tasks.train:
            raise ValueError("a model at an endpoint cannot be trained; remove it, or tasks.train")
        if self.model.endpoint and self.judge and self.judge.pool and not self.judge.pool.model:
            raise ValueError("a model at an endpoint cannot be the judge's pool; give judge.pool.model")
        return self

    @model_validator(mode="after")
    def _pins_its_models_in_git(self) -> Self:
        if not self.model.endpoint:
            check_git_model(self.model.name, self.model.revision, "model.name", "model.revision")
        if self.judge and (pool := self.judge.pool) and (pool.model or pool.revision):
            name = pool.model or self.model.name
            check_git_model(name, pool.revision, "judge.pool.model", "judge.pool.revision")
        return self


class Metadata(Section):
    # Labels, annotations and what the API server adds are Kubernetes' own to check.
    model_config = ConfigDict(extra="allow")

    name: str = Field(pattern=JOB_NAME_PATTERN, max_length=MAX_NAME_LENGTH)
    namespace: Text | None = None
    uid: Text | None = None


class Job(Section):
    """One training run of a terminal agent, with rewards verified by Lean."""

    api_version: Literal["leanagentrl.io/v1alpha1"]
    kind: Literal["LeanAgentRLJob"]
    metadata: Metadata
    spec: JobSpec
