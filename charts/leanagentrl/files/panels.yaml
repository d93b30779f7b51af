# The dashboard, row by row. In a query, JOB stands for the chosen job's labels.
- row: Rewards
  panels:
    - title: "α: pass rate"
      unit: percentunit
      queries:
        training: max(larl_pass_rate{JOB})
        held out: max(larl_eval_pass_rate{JOB})
    - title: "β: postconditions met, by stage"
      unit: percentunit
      queries:
        "{{stage}}": max by (stage) (larl_beta_rate_by_stage{JOB})
    - title: "γ: steps penalised, by rule"
      unit: percentunit
      queries:
        any: max(larl_gamma_rate{JOB})
        "{{rule}}": max by (rule) (larl_gamma_rate_by_rule{JOB})
- row: Games
  panels:
    - title: Oracle-valid moves
      unit: percentunit
      queries:
        training: max(larl_valid_rate{JOB})
        held out: max(larl_eval_valid_rate{JOB})
    - title: Completion
      unit: percentunit
      queries:
        training: max(larl_completion_rate{JOB})
        held out: max(larl_eval_completion_rate{JOB})
- row: Signal
  panels:
    - title: Gate
      unit: percentunit
      queries:
        groups with an open gate: max(larl_gate_open_rate{JOB})
        episodes with an advantage: max(larl_signal_rate{JOB})
        before replacing: max(larl_drawn_signal_rate{JOB})
    - title: Staleness, in updates
      unit: none
      queries:
        mean: max(larl_staleness_mean{JOB})
        most: max(larl_staleness_max{JOB})
    - title: Why episodes end
      unit: percentunit
      queries:
        "{{cause}}": max by (cause) (larl_ending_rate_by_cause{JOB})
- row: Speed
  panels:
    - title: Sampled tokens a second
      unit: short
      queries:
        tokens: max(larl_sampled_tokens_per_second{JOB})
    - title: Where an update's time goes
      unit: s
      queries:
        "{{activity}}": max by (activity) (larl_seconds_by_activity{JOB})
    - title: Updates
      unit: none
      queries:
        done: max(larl_step{JOB})
        in a checkpoint: max(larl_checkpoint{JOB})
- row: Bottleneck
  panels:
    - title: The role that needs more
      unit: none
      queries:
        "{{role}}": max by (role) (larl_bottleneck_by_role{JOB}) > 0
    - title: What a batch waits for
      unit: s
      queries:
        "{{part}}": max by (part) (larl_batch_seconds_by_part{JOB})
    - title: Load
      unit: percentunit
      queries:
        learner idle: max(larl_learner_idle{JOB})
        a rollout worker's core: max(larl_worker_cpu{JOB})
- row: Health
  panels:
    - title: Learner
      unit: short
      queries:
        entropy: max(larl_entropy{JOB})
        gradient norm: max(larl_grad_norm{JOB})
        clipped share: max(larl_clip_fraction{JOB})
    - title: Sampler against learner, in nats a token
      unit: short
      queries:
        batch: max(larl_logprob_gap{JOB})
        probe: max(larl_probe_gap{JOB})
        tolerance: max(larl_logprob_tolerance{JOB})
    - title: Failures so far
      unit: none
      queries:
        retried episodes: max(larl_retried_episodes_total{JOB})
        failed groups: max(larl_failed_groups_total{JOB})
        rolled-back episodes: max(larl_rolled_back_episodes_total{JOB})
        groups that lost their judge: max(larl_fallback_groups_total{JOB})
