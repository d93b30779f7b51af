// Line charts that share one cursor, which the pointer or the slider moves.

const COLOURS = 8;
const [AXIS, AXIS_STEP] = data.axis;
const onAxis = (x) => (x * AXIS_STEP).toLocaleString("en", AXIS_STEP > 1 ? { notation: "compact", maximumSignificantDigits: 3 } : {});
const MARGIN = { left: 44, right: 14, top: 8, bottom: 20 };

function ticks(low, high, least = 0) {
  const rough = Math.max((high - low || 1) / 4, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / gap);
  const last = Math.max(Math.ceil(high / gap - 1e-9), first + 1);
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * gap);
}

function plot(lines, format, lastUpdate, { width, height }) {
  const values = lines.flatMap((line) => [...line.values.values(), ...line.band.flatMap(([, ...ends]) => ends)]);
  const levels = ticks(...[Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), 0)));
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const x = (update) => left + (update / (lastUpdate || 1)) * (right - left);
  const y = (value) => bottom - ((value - levels[0]) / (levels.at(-1) - levels[0])) * (bottom - top);
  const marks = [
    levels.map((level) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, format(level)),
    ]),
    ticks(0, lastUpdate, 1)
      .filter((update) => update <= lastUpdate)
      .map((update) => svg("text", { x: x(update), y: height - 4, "text-anchor": "middle" }, onAxis(update))),
    lines.map(({ colour, band }) => {
      const edge = (side) => band.map((entry) => [x(entry[0]), y(entry[side])]);
      return band.length && svg("polygon", { class: colour, points: [...edge(1), ...edge(2).reverse()].join(" ") });
    }),
    lines.map(({ colour, values }) => {
      const points = [...values].map(([update, value]) => [x(update), y(value)]);
      const sparse = points.length < lastUpdate - 1;
      const dots = (sparse || lastUpdate < 20) && points.map(([cx, cy]) => svg("circle", { cx, cy, r: 2.5 }));
      const line = svg("polyline", { points: points.join(" "), "stroke-dasharray": sparse && "2 4" });
      return svg("g", { class: colour }, line, dots);
    }),
  ];
  return { marks, x, updateAt: (offset) => Math.round(((offset - left) / (right - left)) * lastUpdate) };
}

function chart({ title, caption, unit, series, bands }, lastUpdate) {
  const format = unit === "share" ? percent : number;
  const cursor = svg("line", { class: "cursor", y1: MARGIN.top, y2: "100%" });
  const picture = svg("svg", { role: "img", "aria-label": `${title}, by ${AXIS}` });
  const lines = series.map(([name, points], index) => ({
    name,
    values: new Map(points),
    band: Object.hasOwn(bands, name) ? bands[name] : [],
    colour: `colour-${index % COLOURS}`,
    toggle: html("input", { type: "checkbox", checked: index < COLOURS, onchange: draw }),
    readout: html("b", {}),
  }));
  let scale;

  function draw() {
    scale = plot(lines.filter((line) => line.toggle.checked), format, lastUpdate, picture.getBoundingClientRect());
    fill(picture, cursor, scale.marks);
    point();
  }

  function point() {
    const update = byId("cursor").valueAsNumber;
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, scale?.x(update) ?? 0);
    for (const { values, readout } of lines) fill(readout, values.has(update) ? format(values.get(update)) : "–");
  }

  const heading = html("figcaption", {}, html("h3", {}, title), quiet(caption));
  if (!lines.length) return html("figure", { class: "card" }, heading, quiet("Nothing is recorded."));
  picture.onpointermove = (event) => moveCursor(scale.updateAt(event.offsetX));
  picture.onclick = () => byId("jump")?.click();
  byId("cursor").addEventListener("input", point);
  new ResizeObserver(draw).observe(picture);
  const legend = lines.map((line) => html("label", { class: line.colour }, line.toggle, line.name, line.readout));
  return html("figure", { class: "card" }, heading, picture, html("div", { class: "legend" }, legend));
}

function moveCursor(update) {
  byId("cursor").value = update;
  byId("cursor").dispatchEvent(new Event("input"));
}

if (data.rewardCharts.length) {
  const lines = data.rewardCharts.flatMap(({ series }) => series);
  const lastUpdate = Math.max(0, ...lines.map(([, points]) => points.at(-1)?.[0] ?? 0));
  byId("cursor").max = lastUpdate;
  byId("cursor").oninput = (event) => fill(byId("at"), onAxis(event.target.valueAsNumber));
  fill(byId("axis"), AXIS);
  fill(byId("reward-charts"), data.rewardCharts.map((each) => chart(each, lastUpdate)));
  fill(byId("training-charts"), data.trainingCharts.map((each) => chart(each, lastUpdate)));
  moveCursor(lastUpdate);
}
