// An episode's plan, and its visits with their facts.

// What a fact says, by its type.
const saying = ({ type, text }) =>
  ({
    solved: "The hidden tests pass.",
    ran: `A command has the words: ${text}`,
    lean: `Lean predicate ${text}`,
    check: html("pre", {}, text),
  })[type] ?? text;

function planView({ plan, annotation }) {
  const formal = annotation?.plan;
  const cells = (tag, ...contents) => html("tr", {}, contents.map((each) => html(tag, {}, each)));
  const ensured = (name) => {
    const own = formal.facts.find((fact) => fact.name === name);
    return html("div", {}, html("b", {}, name), own && `: ${saying(own)}`);
  };
  const stageRow = ({ name, general, description, requires, ensures, next }) =>
    cells("td", [html("b", {}, name), quiet(description)], general, requires.join(", "), ensures.map(ensured), next.join(", "));
  return html(
    "div",
    { class: "plan" },
    html("h4", {}, "The agent's plan"),
    html("pre", { class: "reply" }, plan),
    formal && html("table", {}, cells("th", "stage", "general", "requires", "ensures", "next"), formal.stages.map(stageRow)),
    annotation && !formal && quiet("The episode is judged under the general workflow."),
  );
}

// A claim is asked until Lean admits a quote, so its last quote is the one that the verdict is about.
function withQuotes({ visits, steps }, annotation) {
  return visits.map((visit, index) => {
    const start = steps.findIndex((step) => step.visit === index);
    const quotes = (annotation?.findings ?? []).filter((each) => each.start === start && each.quote !== null);
    const quoted = (fact) => ({ ...fact, quote: quotes.findLast((each) => each.fact === fact.name)?.quote });
    return { ...visit, facts: visit.facts.map(quoted) };
  });
}

function factView(fact) {
  const { name, holds, step, refusal, quote } = fact;
  const [mark, value] = { true: ["✓", 1], false: ["✗", -1], null: ["?", 0] }[holds];
  const remark =
    (step !== null && quiet(`See step ${step + 1}.`)) ||
    (refusal && quiet(`The judge's quote was refused (${refusal}): `, html("q", {}, quote))) ||
    (holds === null && quiet(fact.type === "solved" ? "The outcome is not recorded." : "Not judged."));
  return html("div", { class: "fact" }, chip(`${mark} ${name}`, value), html("div", {}, saying(fact), remark));
}

const evidenceView = ({ name, quote }) =>
  html("p", { class: "evidence" }, "Evidence for ", html("b", {}, name), quote && [": ", html("q", {}, quote)]);

function stageView({ stage, formal, beta, unknown, facts = [] }, remark) {
  const mark = chip(unknown ? data.reasons.unknown : beta === null ? "no β" : `β ${signed(beta)}`, beta);
  const heading = row("", html("h4", {}, formal ? `${formal} (${stage})` : stage), mark, remark);
  const mishaps = [unknown && data.reasons.unknown, ...facts.map(({ refusal }) => `${data.reasons.refused}: ${refusal}`)];
  return Object.assign(html("div", { class: `stage ${tone(beta)}` }, heading, facts.map(factView)), {
    isAbout: (subject) => (subject.stage === stage && beta === -1) || mishaps.includes(subject.mishap),
  });
}

function visitView(visit, checks) {
  const failedChecks = visit.failed
    .filter((name) => Object.hasOwn(checks, name) && !visit.facts.some((fact) => fact.name === name))
    .map((name) => ({ name, type: "check", text: checks[name], holds: false, step: null }));
  const why = visit.failed.length ? `failed: ${visit.failed.join(", ")}` : data.reasons.notEarned;
  return stageView({ ...visit, facts: [...failedChecks, ...visit.facts] }, visit.beta === -1 && why);
}

function unvisitedView(unvisited, paid) {
  const { beta, reward, step } = unvisited;
  const how = beta === 1 ? "met in passing" : data.reasons.noStep;
  return stageView(unvisited, `${how}; step ${step + 1} answers for ${paid ? `its r of ${signed(reward, 2)}` : "it"}`);
}
