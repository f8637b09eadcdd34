// Turning a recording into steps: one for each phase, each callback, and each line printed outside a callback.

import { duration } from "./dom.js";
import { markHolds } from "./holds.js";
import { countNames } from "./loop.js";
import { enteringAtTimers, explain, reasonFor } from "./phases.js";

// lookAhead bounds the search for callbacks that were queued at a step and ran later.
const lookAhead = 2000;
const queueOfKind = { tick: "ticks", microtask: "microtasks", immediate: "immediates", OnClose: "closes" };

export function stepsOf(records, threshold, output = []) {
  const steps = records.flatMap(record => markHolds(stepsOfLoop(record), threshold));
  const headings = [];
  output.forEach((line, i) => {
    const inside = steps.find(step => step.site && step.at <= line.at && line.at <= step.at + step.took);
    // A line that neither a callback nor the lesson's code printed is a heading, and is shown with the next.
    if (!inside && !line.line && output[i + 1]?.line) return headings.push(line);
    const printed = [...headings.splice(0), line];
    if (inside) inside.printed.push(...printed);
    else steps.push({ at: line.at, took: 0, phase: "stopped", offLoop: true, printed, counts: line.counts });
  });
  return steps.sort((a, b) => a.at - b.at);
}

function stepsOfLoop({ id, sites, events, unfinished }) {
  let phase, phaseBefore;
  return events.map((event, i) => {
    if (!event.site) [phaseBefore, phase] = [phase, event.phase];
    return {
      ...event, loop: id, site: sites[event.site - 1], printed: [],
      empty: !event.site && !events[i + 1]?.site,
      beforeFirstTurn: phaseBefore === "start" && phase === "timers",
      unfinished: unfinished && i === events.length - 1,
    };
  }).filter(step => !(step.phase === "start" && step.empty));
}

// momentOf describes a step as it ended, so the queues show what a callback has left in them.
export function momentOf(steps, index, isLesson) {
  const step = steps[index];
  const hasNoLine = isLesson && step.site && !step.site.line && !step.printed.some(printed => printed.line);
  return {
    phase: step.phase, site: step.site,
    took: step.site || step.phase === "sleep" ? step.took : undefined,
    heading: step.offLoop ? "outside evloop" : undefined,
    counts: Object.fromEntries(countNames.map((name, i) => [name, step.counts[i]])),
    waiting: waitingAfter(steps, index),
    story: [
      step.held, step.beforeFirstTurn && enteringAtTimers, storyOf(step),
      hasNoLine && "Its code is not part of the lesson, so no line is marked.",
      step.unfinished && "It had not returned when this was recorded.",
    ].filter(Boolean).join(" "),
  };
}

function waitingAfter(steps, index) {
  const step = steps[index], now = step.site ? step.at + step.took : step.at;
  const waiting = {};
  for (const later of steps.slice(index + 1, index + lookAhead)) {
    const queue = queueOfKind[later.site?.kind];
    if (!queue || !(later.queued <= now) || (later.loop !== step.loop && !step.offLoop)) continue;
    const line = later.site.line || later.printed.at(-1)?.line;
    (waiting[queue] ??= []).push(line ? `line ${line}` : later.site.name);
  }
  return waiting;
}

function storyOf({ phase, site, at, queued, empty, offLoop, beforeFirstTurn }) {
  if (offLoop) return "The program ran this line itself, directly or from a loop of its own. What it gives to evloop waits until evloop gets to it.";
  if (!site) {
    const couldRun = phase !== "sleep" && phase !== "stopped";
    if (beforeFirstTurn) return empty ? "None is due this time." : "";
    return explain(phase) + (couldRun && empty ? " It has nothing to run this time." : "");
  }
  const reason = reasonFor(site.kind, phase);
  if (queued === undefined) return reason;
  const isTimer = site.kind === "timeout" || site.kind === "interval";
  return `${reason} It ran ${duration(at - queued)} after ${isTimer ? "its deadline" : "it was queued"}.`;
}
