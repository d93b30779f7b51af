"""Real runs played again on the real coordinator, Ray workers, agent, journal and Lean.

The inference replicas, the sandboxes' insides and the learner are simulated."""
