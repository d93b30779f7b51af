"""The demo on three seeds, beside the same job trained on the outcome alone. Prints a JSON line a figure."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import report

DEMO = Path(__file__).parents[1] / "examples" / "demo.yaml"
SEEDS = (0, 1, 2)
TARGET_PASS_RATE = 0.8


def train(seed: int, estimator: str) -> dict[str, float]:
    settings = ["--set", f"spec.seed={seed}", "--set", f"spec.training.estimator={estimator}"]
    with tempfile.TemporaryDirectory() as directory:
        larl = Path(sys.executable).with_name("larl")
        subprocess.run([larl, "run", DEMO, "--dir", directory, *settings], check=True, stdout=sys.stderr)
        first, *rows = map(json.loads, Path(directory, "metrics.jsonl").read_text().splitlines())
    # A run that never gets there counts as doing so at its end, which can only flatter it.
    reached = next((row for row in rows if row["pass_rate"] >= TARGET_PASS_RATE), rows[-1])
    return {
        "before": first["eval_pass_rate"],
        "after": rows[-1]["eval_pass_rate"],
        "seconds": rows[-1]["seconds"],
        "updates_to_target": reached["step"],
        "logprob_gap": rows[0]["logprob_gap"],
    }


def main() -> None:
    runs = {estimator: [train(seed, estimator) for seed in SEEDS] for estimator in ("stage", "outcome")}
    worst = min(run["after"] for run in runs["stage"])
    ours, control = (statistics.mean(run["updates_to_target"] for run in each) for each in runs.values())
    print(json.dumps(runs), file=sys.stderr)
    title = "demo: the worst seed's held-out pass rate, against 80%"
    report(title, worst, TARGET_PASS_RATE, worst / TARGET_PASS_RATE, 1)
    report("demo: mean updates to a batch at 80%, against outcome-only", ours, control, control / ours, 2)


if __name__ == "__main__":
    main()
