"""One arm on one seed. `larl run` resumes it, and leaves it alone once it is complete."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.comparisons.contests import Arm, Contest
from benchmarks.comparisons.jobs import job_spec, larl
from leanagentrl.report.curves import Row, read_rows


@dataclass(frozen=True)
class Run:
    contest: Contest
    arm: Arm
    seed: int
    learning_rate: float
    model: Path

    @property
    def root(self) -> Path:
        return self.model.with_name(f"{self.arm.name}-rate-{self.learning_rate:g}-seed-{self.seed}")

    def rows(self) -> list[Row]:
        return read_rows(self.root / "metrics.jsonl")

    def train(self) -> None:
        spec = job_spec(self.contest, self.arm, self.model.parent, self.model)
        spec["training"]["learningRate"] = self.learning_rate
        larl("run", spec | {"seed": self.seed}, self.root, "--dir", self.root, "--metrics-port", 0)
