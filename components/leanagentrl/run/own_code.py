"""Whether a process of a run can do without torch."""

from leanagentrl.imports import import_transformers_without_models
from leanagentrl.manifests.engines import judge_engine
from leanagentrl.spec.job import JobSpec


def spare_torch(spec: JobSpec) -> None:
    """For the coordinator and the rollout workers. A user's game runs in both, and may want a model; and the
    template of a judge's pool is checked with the sampler's own code."""
    own_game = any(each.game and not each.game.builtin for each in spec.tasks.train + spec.tasks.eval)
    if not (own_game or judge_engine(spec)):
        import_transformers_without_models()
