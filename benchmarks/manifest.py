"""The manifest of a job that a benchmark makes up."""

from typing import Any

from leanagentrl.spec.job import GROUP, KIND, VERSION


def job_document(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": {"name": name}, "spec": spec}
