// Finding the steps of a recording that held the loop for too long, and saying so.

import { duration, whole } from "./dom.js";
import { cutsIn } from "./phases.js";

// markHolds gives a sentence, as held, to each callback and each unbroken run of ticks and microtasks that
// lasted for the threshold or more. The steps are those of one loop.
export function markHolds(steps, threshold) {
  for (const run of runsOf(steps)) {
    const took = run.at(-1).at + run.at(-1).took - run[0].at;
    if (took < threshold) continue;
    const held = describe(run, took);
    for (const step of run) step.held = held;
  }
  return steps;
}

// runsOf groups the callbacks as the watchdog times them: ticks and microtasks together, and the others alone.
function runsOf(steps) {
  const runs = [], isTick = step => step?.site && cutsIn(step.site.kind);
  steps.forEach((step, i) => {
    if (isTick(step) && isTick(steps[i - 1])) runs.at(-1).push(step);
    else if (step.site) runs.push([step]);
  });
  return runs;
}

function describe(run, took) {
  const slow = run.find(step => step.took > took / 2);
  if (slow) return `Blocked: one callback held the loop for ${duration(slow.took)}, so no timer or socket was served.`;
  return `Starvation: ${whole(run.length)} ${run[0].site.kind}s in a row held the loop for ${duration(took)}, so no socket was served.`;
}
