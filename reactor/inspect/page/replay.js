// Stepping through a copy of the recording. The loop itself is never paused.

import { byID, setText, whole } from "./dom.js";
import { showLesson, showPlace, showWarnings } from "./lesson.js";
import { showMoment, showShares } from "./loop.js";
import { momentOf, stepsOf } from "./steps.js";
import { onPick, showTimeline } from "./timeline.js";

const millisecondsPerStep = 900;
// A live recording opens at the start of a turn at least this many steps from its end.
const openingSteps = 100;

let steps = [], here = 0, isLesson = false, isGrowing = false, player;

export const isOpen = () => steps.length > 0;

// open does nothing with an empty recording. A lesson may be opened again as it grows, and stays at its step.
export function open({ loops, threshold, lesson }, growing = false) {
  const wasAt = steps[here]?.at, wasWith = steps.slice(0, here).filter(step => step.at === wasAt).length;
  steps = stepsOf(loops, threshold, lesson?.output);
  if (lesson && !isLesson) showLesson(lesson);
  [isLesson, isGrowing] = [lesson !== null, growing];
  if (!isOpen()) return;
  showMode();
  byID("scrub").max = steps.length - 1;
  showShares();
  if (isLesson) showWarnings(steps, loops);
  go(isLesson ? steps.findIndex(step => step.at >= wasAt) + wasWith : openingStep(loops[0]));
}

function openingStep({ stuck }) {
  if (stuck) return steps.findLastIndex(step => step.site);
  return steps.findLastIndex((step, i) => !step.site && step.phase === "pending" && i <= steps.length - openingSteps);
}

export function close() {
  stop();
  steps = [];
  showMode();
}

function showMode() {
  document.body.classList.toggle("replay", isOpen());
  setText(byID("pause"), isOpen() ? "Go live" : "Pause");
  byID("story").ariaLive = isOpen() ? "polite" : "off";
}

function go(index) {
  here = Math.max(0, Math.min(index, steps.length - 1));
  byID("scrub").value = here;
  byID("status").className = "";
  setText(byID("status"), `Step ${whole(here + 1)} of ${whole(steps.length)}${isGrowing ? " so far" : ""}`);
  showMoment(momentOf(steps, here, isLesson));
  showTimeline(steps, here);
  if (isLesson) showPlace(steps, here);
}

// neighbour returns the next step to stop at in a direction, or -1.
function neighbour(direction) {
  const stopsAt = step => !byID("skip").checked || step.site || step.offLoop;
  let index = here + direction;
  while (steps[index] && !stopsAt(steps[index])) index += direction;
  return steps[index] ? index : -1;
}

export function move(direction) {
  stop();
  if (neighbour(direction) >= 0) go(neighbour(direction));
}

export function togglePlay() {
  if (player) return stop();
  if (neighbour(1) < 0) go(0);
  setText(byID("play"), "Stop");
  player = setInterval(() => (neighbour(1) < 0 ? stop() : go(neighbour(1))), millisecondsPerStep);
}

function stop() {
  clearInterval(player);
  player = undefined;
  setText(byID("play"), "Replay");
}

function jump(index) {
  stop();
  if (isOpen()) go(index);
}

onPick(jump);
byID("scrub").addEventListener("input", ({ target }) => jump(target.valueAsNumber));
