// The lists: slowest callbacks, what keeps the loop alive, and the watchdog's reports.

import { byID, counted, duration, html, setChildren, setText, whole } from "./dom.js";

const slowestShown = 8;
// A stack that is older than this, in nanoseconds, is not passed off as current. Among many goroutines it is taken less often.
const stale = 2e9;

export function showSlowest(sites, threshold) {
  const slowest = sites.filter(site => site.calls > 0).sort((a, b) => b.longest - a.longest).slice(0, slowestShown);
  const rows = slowest.map(({ name, kind, place, longest, total, calls }) => html("tr", {},
    html("td", {}, html("code", {}, name), " ", html("small", {}, [name.endsWith(kind) ? "handler" : kind, place].filter(Boolean).join(", "))),
    html("td", { class: longest >= threshold ? "alarming" : "" }, duration(longest)),
    html("td", {}, duration(total / calls)),
    html("td", {}, whole(calls))));
  setChildren(byID("slowest"), rows.length ? rows : [html("tr", {}, html("td", { colspan: 4 }, "No callback has been recorded."))]);
}

const keepers = {
  listeners: "listener", conns: "connection", timers: "timer", watchers: "watched descriptor", jobs: "job", holds: "hold",
  idleHooks: "idle hook", immediates: "immediate", posts: "post", pending: "deferred I/O callback", closes: "close callback",
};

export function showAlive({ counts, closed, running }) {
  const lines = Object.entries(keepers).filter(([key]) => counts[key] > 0).map(([key, noun]) => counted(counts[key], noun));
  if (running && lines.length === 0) lines.push("Only the callback that is running.");
  const shown = closed ? ["Nothing: the loop is closed."] : lines.length ? lines : ["Nothing, so Run returns."];
  setChildren(byID("alive"), shown.map(line => html("li", {}, line)));
}

const causeOf = stall => html("b", {}, stall.cause === "starvation" ? "Starvation" : "Blocked");

function blame({ cause, name, kind, culprit, ongoing, seenAgo }) {
  const code = text => html("code", {}, text);
  if (cause === "starvation") return [`: ${kind}s keep queueing more, such as `, code(name), ", so the loop cannot turn."];
  const age = ongoing && seenAgo > stale ? `, as of ${counted(seenAgo / 1e9, "second")} ago` : "";
  return [" by ", code(name), ` (${kind})`, ...(culprit ? [", in ", code(culprit)] : []), age, "."];
}

// showAlert tells of a stall that is going on, in this loop or another.
export function showAlert(loop, loops) {
  const stall = loop.stalls.findLast(s => s.ongoing), other = loops.find(l => l.stuck && l.id !== loop.id);
  byID("alert").hidden = !stall && !other;
  if (stall) setChildren(byID("alert"), [causeOf(stall), ...blame(stall), " Nothing else on this loop can run. The stack is under ", html("a", { href: "#watchdog" }, "Watchdog"), "."]);
  else if (other) setChildren(byID("alert"), [html("b", {}, `Loop ${other.id} is stuck.`), " Choose it above to see where."]);
}

// reports keeps each stall's element, so that an opened stack stays open.
let reports = new Map();

export function showStalls({ id, stalls }, now, threshold) {
  const note = stalls.length ? "Times that the loop was held" : "Nothing has held the loop";
  setText(byID("watchdog-note"), `${note} for more than ${duration(threshold)}.`);
  reports = new Map(stalls.toReversed().map(stall => {
    const key = `${id} ${stall.at}`;
    const report = reports.get(key) ?? html("details", {},
      html("summary", {}, html("span", {}), " ", html("small", {})), html("pre", { tabindex: 0 }));
    const age = stall.ongoing ? "so far" : `in all, ${counted((now - stall.at) / 1e9, "second")} ago`;
    setChildren(report.querySelector("span"), [causeOf(stall), ...blame(stall)]);
    setText(report.querySelector("small"), `${duration(stall.held)} ${age}`);
    setText(report.querySelector("pre"), stall.stack || "No stack: the stall ended first, or was one of too many in a minute.");
    return [key, report];
  }));
  const list = byID("stalls"), wanted = [...reports.values()];
  for (const gone of [...list.children].filter(child => !wanted.includes(child))) gone.remove();
  list.prepend(...wanted.filter(report => !report.isConnected));
}
