"""What a coordinator says of its run, on its metrics port. The operator copies it to the status."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict

from leanagentrl.spec.base import Section

PROGRESS_PATH = "/progress"


class Observed(Section):
    # The CRD is upgraded before the operator, and the API server fills in a later release's defaults. A new
    # field must have none all the same: the first release of `Progress` refuses an unknown key.
    model_config = ConfigDict(extra="ignore")


class Progress(Observed):
    step: int = 0
    """Updates done."""
    checkpoint: int = 0
    """The update that a restart would begin from."""
    pass_rate: float | None = None
    """α in the latest batch."""
    beta_rate: float | None = None
    """β in the latest batch."""
    gamma_rate: float | None = None
    """γ in the latest batch."""
    eval_pass_rate: float | None = None
    """mean@k in the latest run of the held-out tasks."""
    updates_without_signal: int = 0
    """The latest updates in a row in which no episode had an advantage."""
    preparing: str | None = None
    """What the coordinator is doing, until the run begins."""
    trouble: str = ""
    """What the run is waiting for, if that is not its own work."""

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Progress":
        """From a row of metrics."""
        return cls.model_construct(**{name: row[name] for name in cls.model_fields if name in row})
