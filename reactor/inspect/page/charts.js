// Charts of the last minute. The page keeps the history, so the program has nothing to do while nobody looks.

import { byID, bytes, clamp, counted, duration, html, percent, setText, svg, whole } from "./dom.js";
import { phases } from "./phases.js";

const second = 1e9, span = 60 * second, shortestSpan = 10 * second;

const charts = [
  {
    id: "lag", title: "Lag", hint: "longest time between polls", hue: "timers", floor: 1e6,
    value: p => p.lag, format: duration, detail: p => `${counted(p.turns, "turn")} a second`,
  },
  {
    id: "utilisation", title: "Utilisation", hint: "share of time awake", hue: "check", floor: 1,
    value: p => p.utilisation, format: percent, detail: p => `${counted(p.callbacks, "callback")} a second`,
  },
  {
    id: "connections", title: "Connections", hint: "open now", hue: "close", floor: 10,
    value: p => p.stats.Conns, format: whole, detail: p => `${whole(p.stats.Opened)} opened in all`,
  },
  {
    id: "bytes", title: "Bytes", hint: "read and written", hue: "poll", floor: 1000,
    value: p => p.read + p.written, format: n => `${bytes(n)}/s`, detail: p => `${bytes(p.read)} in, ${bytes(p.written)} out`,
  },
  {
    id: "memory", title: "Memory", hint: "held for peers", hue: "prepare", floor: 1e6,
    value: p => p.stats.Held, format: bytes, detail: p => `${counted(p.stats.Shed, "connection")} shed`,
  },
].map(chart => {
  const parts = {
    figure: html("output", { id: chart.id, "aria-live": "off" }, "–"), note: html("small", {}, "\u00a0"),
    age: html("span", {}), top: html("span", {}), area: svg("path", { class: "area" }), line: svg("path", {}),
  };
  byID("charts").append(html("section", { "data-hue": chart.hue },
    html("h2", {}, `${chart.title} `, html("small", {}, chart.hint)), parts.figure, parts.note,
    html("div", { class: "scale" }, parts.top, parts.age),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, parts.area, parts.line)));
  return { ...chart, ...parts };
});

let readings = [];

const readingBefore = age => readings.findLast(r => r.now <= readings.at(-1).now - age) ?? readings[0];

// addReading takes a loop's totals. The history starts again for another loop.
export function addReading(now, { id, stats, lag, spent }) {
  const last = readings.at(-1);
  readings = last?.id === id ? readings.filter(r => r.now >= now - span) : [];
  const reading = { id, now, stats, lag, spent };
  readings.push(reading);
  const before = readingBefore(second);
  if (before === reading) return;
  const rate = name => ((stats[name] - before.stats[name]) * second) / (now - before.now);
  reading.point = {
    now, stats, lag, utilisation: clamp(rate("Busy") / second),
    turns: rate("Iterations"), callbacks: rate("Callbacks"), read: rate("BytesRead"), written: rate("BytesWritten"),
  };
}

// phaseShares gives the share of the last few seconds that each phase was busy for.
export function phaseShares() {
  const last = readings.at(-1), before = readingBefore(3 * second);
  if (last === before) return undefined;
  return Object.fromEntries(Object.keys(phases).map(name =>
    [name, clamp((last.spent[name] - before.spent[name]) / (last.now - before.now))]));
}

export function showCharts() {
  const points = readings.flatMap(r => r.point ?? []), last = points.at(-1);
  if (!last) return;
  const shown = Math.max(last.now - points[0].now, shortestSpan);
  for (const chart of charts) {
    const top = roundUp(Math.max(chart.floor, ...points.map(chart.value)));
    const x = p => 100 - (100 * (last.now - p.now)) / shown;
    const path = "M" + points.map(p => `${x(p)} ${99 - (98 * chart.value(p)) / top}`).join("L");
    chart.line.setAttribute("d", path);
    chart.area.setAttribute("d", `${path}V100H${x(points[0])}z`);
    setText(chart.figure, chart.format(chart.value(last)));
    setText(chart.note, chart.detail(last));
    setText(chart.top, chart.format(top));
    setText(chart.age, `last ${Math.round(shown / second)} s`);
  }
}

// showNoFigures leaves the history, and takes the present values away.
export function showNoFigures() {
  for (const { figure, note, age } of charts) {
    setText(figure, "–");
    setText(note, "\u00a0");
    setText(age, "");
  }
}

function roundUp(n) {
  const magnitude = 10 ** Math.floor(Math.log10(n));
  return magnitude * [1, 2, 5, 10].find(step => step * magnitude >= n);
}
