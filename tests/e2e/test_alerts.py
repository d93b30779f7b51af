"""The chart's alerts, against real promtool."""

import json

import pytest

from tests.e2e.harness.programs import run
from tests.e2e.harness.prometheus import monitoring_objects
from tests.e2e.harness.release import NAMESPACE

LABELS = {"namespace": NAMESPACE, "larl_job": "test"}
FLAT = {
    "larl_operator_jobs": "1x240",
    "larl_job_failed": "0x240",
    "larl_job_held_up": "1x10 0x230",
    "larl_step": "0+1x240",
    "larl_pass_rate": "0.5x240",
    "larl_beta_rate": "0.5x240",
    "larl_gamma_rate": "0.05x240",
    "larl_logprob_gap": "0.03x240",
    "larl_logprob_tolerance": "0.1x240",
    "larl_trained_episodes_total": "0+100x240",
    "larl_retried_episodes_total": "0+1x240",
    "larl_abandoned_tasks_total": "2x240",
    "larl_fallback_groups_total": "9x240",
}
RISES, FALLS = "0.5x180 0.7x60", "0.5x180 0.3x60"


@pytest.fixture(scope="module")
def rules():
    return monitoring_objects("PrometheusRule")[0]["spec"]


@pytest.mark.parametrize(
    ("changes", "alert"),
    [
        ({}, None),
        ({"larl_job_failed": "0x239 1"}, "LarlJobFailed"),
        ({"larl_job_held_up": "0x170 1x30 stale _x2 1x40"}, "LarlJobHeldUp"),  # The operator restarts.
        ({"larl_job_held_up": "0x200 1x40"}, None),
        ({"larl_operator_jobs": "1x220 stale"}, "LarlOperatorAbsent"),
        ({"larl_operator_jobs": "1x235 stale"}, None),
        ({"larl_step": "0+1x150 150x90"}, "LarlStalled"),
        ({"larl_step": "0+1x200 stale"}, None),
        ({"larl_gamma_rate": "0.05x180 0.2x60"}, "LarlGammaRising"),
        ({"larl_beta_rate": RISES, "larl_pass_rate": FALLS}, "LarlBetaRisingWhileAlphaFalls"),
        ({"larl_beta_rate": RISES, "larl_pass_rate": RISES}, None),
        ({"larl_beta_rate": FALLS, "larl_pass_rate": FALLS}, None),
        ({"larl_logprob_gap": "0.03x220 0.2x20"}, "LarlSamplerAndLearnerDisagree"),
        ({"larl_retried_episodes_total": "0+10x240"}, "LarlInfrastructureFailures"),
        ({"larl_abandoned_tasks_total": "0x220 1x20"}, "LarlInfrastructureFailures"),
        ({"larl_fallback_groups_total": "0x200 0+1x40"}, "LarlJudgeFailing"),
    ],
)
def test_each_alert_fires_on_its_own_trouble_alone(rules, tmp_path, changes, alert):
    labels = ",".join(f'{key}="{value}"' for key, value in LABELS.items())
    series = [
        {"series": f"{name}{{{labels}}}", "values": values} for name, values in (FLAT | changes).items()
    ]
    job = "" if alert == "LarlOperatorAbsent" else ',larl_job="test"'
    firing = [{"labels": f'{{alertname="{alert}"{job}}}', "value": 1}] if alert else []
    query = 'count by (alertname, larl_job) (ALERTS{alertstate="firing"})'
    checks = [{"expr": query, "eval_time": "4h", "exp_samples": firing}]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "rules.json").write_text(json.dumps(rules))
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [case]}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "test.json")
