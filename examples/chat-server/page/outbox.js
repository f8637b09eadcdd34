// Our lines that the server has not accepted. Each is a draft with a state, and has a row in the log.
import { element } from "./dom.js";
import { lineOf, sameAudience } from "./draft.js";
import * as link from "./link.js";
import * as log from "./log.js";
import * as tab from "./tab.js";

const maxSaved = 100;
const labels = { pending: "Sending", doubtful: "This may not have been sent", unsent: "Not sent" };

const rows = new Map(); // from a line to its row
let edit;

// onEdit says what takes a line back when its Edit button is pressed.
export function onEdit(takeBack) {
  edit = takeBack;
}

// send reports whether the draft went out. If the server then refuses it, refused is called.
export function send(draft, refused) {
  const line = { ...draft };
  line.number = link.send(lineOf(draft), (accepted) => {
    if (accepted) return remove(line);
    show(line, "unsent");
    refused();
  });
  if (!line.number) return false;
  removeCopiesOf(draft);
  show(line, "pending");
  return true;
}

export function keep(draft) {
  removeCopiesOf(draft);
  show({ ...draft }, "unsent");
}

// doubt is for when the link is lost, and with it the answers.
export function doubt() {
  for (const line of rows.keys()) if (line.state === "pending") show(line, "doubtful");
}

// confirm removes the lines with these numbers, which did arrive, and returns them.
export function confirm(numbers) {
  const arrived = [...rows.keys()].filter(({ number }) => numbers.includes(number));
  arrived.forEach(remove);
  return arrived;
}

// echoed removes the private line that this event repeats. The server's answer comes after it, and may be lost.
export function echoed({ toId, text }) {
  const line = [...rows.keys()].find(({ state }) => state === "pending");
  if (line?.to?.id === toId && line.text.trim() === text) remove(line);
}

function show(line, state) {
  const row = rows.get(line) ?? element("p", "");
  line.state = state;
  row.className = `${state === "pending" ? "pending" : "unsent"} ${line.to ? "to-one" : ""}`;
  row.replaceChildren(labels[state], line.to ? ` to ${line.to.name}: ` : ": ", element("bdi", "", line.text));
  if (state !== "pending") row.append(" ", element("span", "actions", button("Edit", line, () => edit(line)), " ", button("Discard", line)));
  if (!rows.has(line)) log.pin(row, line.to ? undefined : line.room);
  rows.set(line, row);
}

function button(label, line, then) {
  const node = element("button", "", label);
  node.addEventListener("click", () => {
    remove(line);
    then?.();
  });
  return node;
}

function remove(line) {
  if (!rows.has(line)) return;
  log.unpin(rows.get(line));
  rows.get(line).remove();
  rows.delete(line);
}

// A refused line is both in the log and back in the field, and must not end up in the log twice.
function removeCopiesOf(draft) {
  for (const line of rows.keys()) {
    if (line.state === "unsent" && line.text === draft.text && sameAudience(line, draft)) remove(line);
  }
}

for (const line of tab.keep("outbox", () => [...rows.keys()].slice(-maxSaved)) ?? []) show(line, line.state);
doubt();
