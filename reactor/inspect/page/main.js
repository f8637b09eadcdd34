// Reading the inspector, and the controls.

import { addReading, phaseShares, showCharts, showNoFigures } from "./charts.js";
import { byID, clamp, counted, html, percent, setText } from "./dom.js";
import { showRoutes, showUpstreams } from "./http.js";
import { showMoment, showShares } from "./loop.js";
import { cuttingIn } from "./phases.js";
import { choose, isLost, read } from "./program.js";
import * as replay from "./replay.js";
import { stepsOf } from "./steps.js";
import { showAlert, showAlive, showSlowest, showStalls } from "./tables.js";
import { showNoTimeline, showTimeline } from "./timeline.js";

const readEvery = 250, retryEvery = 1000; // milliseconds

let previous, lessonShown;

function setStatus(kind, text) {
  byID("status").className = kind;
  setText(byID("status"), text);
}

// watch asks again only when it has an answer, so a slow page costs the program less, not more.
async function watch() {
  const live = await read("live.json");
  if (live?.lesson) await followLesson(live.lesson);
  else if (live) showLive(live);
  else if (isLost()) forgetThePresent();
  setTimeout(() => requestAnimationFrame(watch), isLost() || live?.lesson ? retryEvery : readEvery); // no frames come in a hidden tab
}

// followLesson reads the recording again whenever it has grown.
async function followLesson(state) {
  document.body.classList.add("lesson");
  byID("pause").hidden = true;
  if (JSON.stringify(state) === lessonShown) return;
  const recording = await read("recording.json");
  if (!recording) return;
  lessonShown = JSON.stringify(state);
  replay.open(recording, state.running);
  if (!replay.isOpen()) setStatus("", "Nothing has run yet");
}

// forgetThePresent takes away all that claims to be true now. A replay is of the past, and goes on.
function forgetThePresent() {
  showNoFigures();
  byID("alert").hidden ||= !document.body.classList.contains("lesson");
  if (replay.isOpen()) return;
  setStatus("lost", "The program is not answering");
  showMoment({ heading: "no answer", counts: {}, story: "" });
  showShares();
}

function showLive(live) {
  const { now, threshold, records, loop, loops } = live;
  for (const button of byID("controls").querySelectorAll("button")) button.disabled = !records || !loop;
  if (!loop) return setStatus("", "No loop has been made yet");
  showLoops(live);
  addReading(now, loop);
  showCharts();
  showAlert(loop, loops);
  showStalls(loop, now, threshold);
  showSlowest(loop.recent.sites, threshold);
  showAlive(loop);
  showRoutes(loop.http);
  showUpstreams(loop.http);
  if (replay.isOpen()) return;

  const site = loop.recent.sites[loop.running - 1], { stats, counts } = loop;
  setStatus(loop.closed ? "" : "live", loop.closed ? "Closed" : "Live");
  showMoment({
    phase: loop.phase, site, took: site && loop.runningFor,
    counts: { ...counts, timers: stats.Timers, sockets: stats.Conns + stats.Listeners + stats.Watchers, jobs: stats.Jobs },
    story: cuttingIn + (records ? " Pause to go through the latest turns step by step; the loop runs on meanwhile." : ""),
  });
  showShares(phaseShares());
  if (records) showTimeline(stepsOf([loop.recent], threshold));
  else showNoTimeline("Recording is off (Config.MetricsOnly).");
}

function showLoops({ now, loop, loops }) {
  const list = byID("loops");
  list.hidden = loops.length < 2;
  while (list.children.length < loops.length) list.append(html("button", {}));
  while (list.children.length > loops.length) list.lastChild.remove();
  loops.forEach(({ id, closed, stuck, stats }, i) => {
    const button = list.children[i], busyBefore = previous?.busy.get(id) ?? stats.Busy;
    const share = clamp((stats.Busy - busyBefore) / (now - (previous?.now ?? 0)));
    const state = closed ? "closed" : stuck ? "stuck" : `${percent(share)} busy`;
    setText(button, `Loop ${id}: ${counted(stats.Conns, "connection")}, ${state}`);
    Object.assign(button, { value: id, ariaPressed: id === loop.id, className: stuck ? "stuck" : "" });
  });
  previous = { now, busy: new Map(loops.map(({ id, stats }) => [id, stats.Busy])) };
}

async function pause() {
  const recording = await read("recording.json");
  if (recording && !replay.isOpen()) replay.open(recording);
  return replay.isOpen();
}

// inReplay makes an action that pauses first if it has to.
const inReplay = action => async () => (replay.isOpen() || (await pause())) && action();

byID("pause").onclick = () => (replay.isOpen() ? replay.close() : pause());
byID("back").onclick = inReplay(() => replay.move(-1));
byID("step").onclick = inReplay(() => replay.move(1));
byID("play").onclick = inReplay(replay.togglePlay);
byID("loops").onclick = ({ target }) => {
  if (!target.matches("button")) return;
  choose(Number(target.value));
  replay.close();
};

const shortcuts = { arrowleft: "back", arrowright: "step", p: "pause", r: "play" };
const onTheSlider = { ...shortcuts, arrowdown: "back", arrowup: "step" };

addEventListener("keydown", event => {
  const button = byID((event.target.id === "scrub" ? onTheSlider : shortcuts)[event.key.toLowerCase()]);
  const forTheTarget = event.key.startsWith("Arrow") && event.target.matches("pre");
  if (!button || button.hidden || forTheTarget || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  button.click();
});

watch();
