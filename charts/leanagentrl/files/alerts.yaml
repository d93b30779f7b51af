# HERE stands for the release's namespace, and WINDOW for monitoring.stalledSeconds.
# A restart makes new series, so each rule first gathers a job's into one.
- alert: LarlJobFailed
  expr: max by (namespace, larl_job) (max_over_time(larl_job_failed{HERE}[5m])) == 1
  labels: {severity: critical}
  annotations:
    summary: "{{ $labels.larl_job }} has failed. `kubectl describe larj` says why."
- alert: LarlJobHeldUp
  expr: max by (namespace, larl_job) (max_over_time(larl_job_held_up{HERE}[5m])) == 1
  for: WINDOW
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.larl_job }} has been queued or held up for WINDOW. `kubectl describe larj` says why."
- alert: LarlOperatorAbsent
  expr: absent(larl_operator_jobs{HERE})
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "The operator of {{ $labels.namespace }} is down, or is not scraped. A failed job would go unnoticed."
- alert: LarlStalled
  expr: >-
    max by (namespace, larl_job) (max_over_time(larl_step{HERE}[5m]))
    <= max by (namespace, larl_job) (max_over_time(larl_step{HERE}[5m] offset WINDOW))
  labels: {severity: critical}
  annotations:
    summary: "{{ $labels.larl_job }} has made no update in WINDOW. `kubectl describe larj` says why."
- alert: LarlGammaRising
  expr: >-
    avg by (namespace, larl_job) (avg_over_time(larl_gamma_rate{HERE}[WINDOW]))
    > 0.02 + 1.5 * avg by (namespace, larl_job) (avg_over_time(larl_gamma_rate{HERE}[WINDOW] offset WINDOW))
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "The agent of {{ $labels.larl_job }} wastes more and more steps. The report shows which."
- alert: LarlBetaRisingWhileAlphaFalls
  expr: >-
    avg by (namespace, larl_job) (avg_over_time(larl_beta_rate{HERE}[WINDOW]))
    > 0.05 + avg by (namespace, larl_job) (avg_over_time(larl_beta_rate{HERE}[WINDOW] offset WINDOW))
    and avg by (namespace, larl_job) (avg_over_time(larl_pass_rate{HERE}[WINDOW])) + 0.05
    < avg by (namespace, larl_job) (avg_over_time(larl_pass_rate{HERE}[WINDOW] offset WINDOW))
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.larl_job }} meets more stages and solves fewer tasks. It may be gaming its workflow."
- alert: LarlSamplerAndLearnerDisagree
  expr: max by (namespace, larl_job) (larl_logprob_gap{HERE} > larl_logprob_tolerance{HERE})
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: "The sampler and the learner of {{ $labels.larl_job }} differ by more than logprobTolerance."
- alert: LarlInfrastructureFailures
  expr: >-
    sum by (namespace, larl_job) (increase(larl_retried_episodes_total{HERE}[WINDOW]))
    > 5 + 0.05 * sum by (namespace, larl_job) (increase(larl_trained_episodes_total{HERE}[WINDOW]))
    or sum by (namespace, larl_job) (increase(larl_abandoned_tasks_total{HERE}[WINDOW])) > 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "{{ $labels.larl_job }} is losing episodes to its sandboxes or engines. Its log says how."
- alert: LarlJudgeFailing
  expr: sum by (namespace, larl_job) (increase(larl_fallback_groups_total{HERE}[WINDOW])) > 3
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "Groups of {{ $labels.larl_job }} are paid α alone, because its judge fails."
