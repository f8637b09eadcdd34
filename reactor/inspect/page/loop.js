// The ring of phases, the callback that is running, and what is waiting.

import { byID, duration, html, percent, setChildren, setText, svg, whole } from "./dom.js";
import { hueOf, phases, placeOf } from "./phases.js";

const centre = 180, radius = 134, nodeRadius = 36;

const queues = [
  { name: "ticks", hue: "cut-in", hint: "run after the current callback" },
  { name: "microtasks", hue: "cut-in", hint: "promises; run after the ticks" },
  { name: "immediates", hue: "check", hint: "run in the check phase" },
  { name: "closes", hue: "close", hint: "run in the close phase" },
];
const outside = [
  { name: "timers", hue: "timers", hint: "run in the timers phase, when due" },
  { name: "sockets", hue: "poll", hint: "served in the poll, when ready" },
  { name: "jobs", hue: "poll", hint: "on workers; reported in the poll" },
];

// countNames is the order of a recorded event's counts.
export const countNames = [...queues, ...outside].map(row => row.name);

function drawRing() {
  const names = Object.keys(phases), degrees = 360 / names.length;
  byID("ring").append(svg("circle", { class: "track", cx: centre, cy: centre, r: radius }));
  return names.map((name, i) => {
    const angle = (i * degrees * Math.PI) / 180;
    const x = centre + radius * Math.sin(angle), y = centre - radius * Math.cos(angle);
    const node = svg("g", { "data-hue": name }, svg("circle", { cx: x, cy: y, r: nodeRadius }), svg("text", { x, y }, name));
    const arrow = svg("path", {
      class: "arrow", d: `M${centre - 5} ${centre - radius - 6}l12 6l-12 6z`,
      transform: `rotate(${(i + 0.5) * degrees} ${centre} ${centre})`,
    });
    byID("ring").append(arrow, node);
    const share = html("small", { title: "Share of the last few seconds" });
    const row = html("li", { "data-hue": name }, html("b", {}, name), html("span", {}, phases[name]), share);
    byID("phases").append(row);
    return { name, node, row, share };
  });
}

function drawRows(id, rows) {
  return rows.map(({ name, hue, hint }) => {
    const detail = html("small", {}, hint), count = html("output", { id: `count-${name}`, "aria-live": "off" }, "0");
    const row = html("li", { "data-hue": hue }, html("div", {}, name[0].toUpperCase() + name.slice(1), detail), count);
    byID(id).append(row);
    return { name, hint, row, detail, count };
  });
}

const places = drawRing();
const rows = [...drawRows("queues", queues), ...drawRows("outside", outside)];

// showMoment shows one instant, live or recorded. waiting gives labels for what is in each queue, where known.
export function showMoment({ phase, site, took, counts, waiting = {}, heading, story }) {
  for (const { name, node, row } of places) {
    const lit = name === placeOf(phase);
    node.classList.toggle("lit", lit);
    row.ariaCurrent = lit ? "step" : null;
  }
  byID("now").dataset.hue = hueOf(phase, site);
  setText(byID("now-kind"), heading ?? site?.kind ?? (phase === "sleep" ? "asleep" : phase));
  setChildren(byID("now-name"), site?.name.split(/(?<=\.)(?=\w|\()/).flatMap(part => [part, html("wbr", {})]) ?? []);
  setText(byID("now-time"), took === undefined ? "" : `for ${duration(took)}`);
  setText(byID("story"), story);

  for (const { name, hint, row, detail, count } of rows) {
    const labels = waiting[name] ?? [], n = Math.max(counts[name], labels.length);
    setText(count, name in counts ? whole(n) : "–");
    row.classList.toggle("empty", !n);
    setChildren(detail, labels.length ? labels.slice(0, 6).map(label => html("code", {}, label)) : [hint]);
  }
}

// showShares takes each phase's share of the time, or nothing to clear them.
export function showShares(shares) {
  for (const { name, share } of places) setText(share, shares ? `${percent(shares[name])} busy` : "");
}
