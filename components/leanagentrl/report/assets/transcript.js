// One episode, step by step.

const ENDINGS = {
  submitted: "handed in",
  steps: "ran out of steps",
  context: "ran out of context",
  time: "ran out of time",
  sandbox: "ruined its sandbox",
  tokens: "spent its tokens",
  harness: "its harness stopped",
  "game-over": "game over",
};

const checkChips = (checks) =>
  Object.entries(checks).map(([name, held]) => chip(`${held ? "✓" : "✗"} ${name}`, Number(held)));

function commandOf({ tool, arguments: given }) {
  const isShell = tool === "bash" && typeof given.command === "string" && Object.keys(given).length === 1;
  return isShell ? given.command : `${tool} ${JSON.stringify(given)}`;
}

function callView({ action, output, exit_code: code }) {
  return [
    html("pre", { class: "command" }, commandOf(action)),
    output && html("pre", { class: "output" }, output),
    code !== 0 && quiet(code === null ? "No exit code" : `Exit code ${code}`),
  ];
}

function stepView({ reply, evidence, final, planning, summary }, index, verdict, advantage, paid, facts) {
  const { calls, checks, changed_files: changed } = evidence;
  const onlyCommand = calls.length === 1 && commandOf(calls[0].action).trim() === reply.trim();
  const view = html(
    "div",
    { class: "step" },
    row(
      "",
      html("b", {}, `Step ${index + 1}`),
      planning && chip("planning"),
      final && chip(summary ? "summary" : "final"),
      verdict.rules.map((rule) => chip(`γ ${rule}`, -1)),
      html("span", { class: "spacer" }),
      paid && chip(`r ${signed(verdict.reward, 2)}`),
      advantage !== undefined && chip(`advantage ${signed(advantage, 2)}`, advantage),
    ),
    !onlyCommand && reply.trim() && html("pre", { class: "reply" }, reply.trim()),
    calls.map(callView),
    facts.filter((fact) => fact.step === index).map(evidenceView),
    row("quiet", checkChips(checks), changed?.length && `Changed: ${changed.join(", ")}`),
  );
  return Object.assign(view, { isAbout: ({ rule }) => verdict.rules.includes(rule) });
}

function transcriptView(summary, transcript) {
  const { episode, verdict, instruction, advantages, gate_open: gateOpen, fell_back: fellBack } = transcript;
  const known = summary.alpha !== null;
  const initial = checkChips(episode.initial_checks);
  const visits = withQuotes(verdict, episode.annotation);
  const steps = episode.steps.map((step, index) => {
    const { visit } = verdict.steps[index];
    return [
      visit !== verdict.steps[index - 1]?.visit && visitView(visits[visit], transcript.checks),
      stepView(step, index, verdict.steps[index], advantages?.[index], known, visits[visit].facts),
      verdict.unvisited.filter((stage) => stage.step === index).map((stage) => unvisitedView(stage, known)),
    ];
  });
  return [
    row(
      "",
      chip(known ? `α ${signed(summary.alpha)}` : "α unknown", summary.alpha),
      chip(count(steps.length, "step")),
      transcript.ending_known && chip(ENDINGS[episode.ending]),
      gateOpen !== null && chip(gateOpen ? "gate open" : "gate closed: r = α"),
      fellBack && known && chip("too many visits unknown: r = α", -1),
    ),
    instruction && html("pre", { class: "reply" }, instruction.trim()),
    initial.length && row("quiet", "Checks at the start:", initial),
    episode.annotation?.problems.map((problem) => html("p", { class: "note" }, problem)),
    episode.plan && planView(episode),
    steps,
  ];
}
