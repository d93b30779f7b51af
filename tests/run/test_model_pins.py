"""A branch moves in the cache of the Hub's own client, which is offline."""

import json
from functools import partial

import pytest
from huggingface_hub import constants

from leanagentrl.errors import InputError
from leanagentrl.run.plan import fetch_weights, make_plan
from leanagentrl.sandbox.local import local_sandboxes
from leanagentrl.verifier.pool import LeanPool
from tests.support.jobs import make_job
from tests.support.models import command_tokenizer, write_model
from tests.support.runs import COMMANDS, write_task

FIRST, SECOND = "a" * 40, "b" * 40


@pytest.fixture
def move(tmp_path, monkeypatch):
    """Points a model's main branch at a commit, and gives that commit's folder."""

    def move(name, commit):
        repository = tmp_path / "hub" / f"models--org--{name}"
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        (repository / "refs" / "main").write_text(commit)
        return write_model(repository / "snapshots" / commit, command_tokenizer(COMMANDS))

    monkeypatch.setattr(constants, "HF_HUB_CACHE", tmp_path / "hub")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("leanagentrl.run.plan.check_template", lambda *_: None)
    write_task(tmp_path / "tasks")
    return move


def start(run, **spec):
    """The commits of the policy and the judge."""
    job = make_job(model={"name": "org/policy"}, agent={"actions": "command", "maxReplyTokens": 1}, **spec)
    sandboxes = local_sandboxes(job.spec.sandbox)
    plan = make_plan(job, run.parent, sandboxes, partial(LeanPool, 1), run.parent / "cache", run)
    fetch_weights(plan, run.parent, run)
    return plan.folder_of("inference").name, plan.folder_of("judge").name


def test_a_run_keeps_its_models_when_their_branches_move_and_a_new_run_does_not(move, tmp_path):
    judge = {"pool": {"model": "org/judge"}}
    for commit in (FIRST, SECOND):
        move("policy", commit), move("judge", commit)
        assert start(tmp_path / "run", judge=judge) == (FIRST, FIRST)
    assert start(tmp_path / "new", judge=judge) == (SECOND, SECOND)

    (tmp_path / "run" / "models.json").write_text("{")
    with pytest.raises(InputError, match=r"models\.json is damaged"):
        start(tmp_path / "run")


@pytest.mark.parametrize(("has_origin", "commit"), [(True, FIRST), (False, SECOND)])
def test_an_earlier_releases_run_is_pinned_to_what_its_checkpoint_read(move, tmp_path, has_origin, commit):
    origin = {"model": str(move("policy", FIRST)), "precision": "float32"}
    (checkpoint := tmp_path / "run" / "checkpoints" / "000003").mkdir(parents=True)
    if has_origin:
        (checkpoint / "origin.json").write_text(json.dumps(origin))
    for later in (SECOND, "c" * 40):
        move("policy", later)
        assert start(tmp_path / "run", judge={"pool": {}}) == (commit, commit)
