// The field where lines are typed, whom they go to, and getting back one that was not sent.
import { $ } from "./dom.js";
import { send } from "./link.js";
import * as log from "./log.js";

// Any other line, /me included, could reach the room, so in private it is only text.
const speaksToNobody = /^\s*\/\s*(nick|join|who|rooms|msg|help|quit)(\s|$)/i;

const field = $("line");
let recipient = "";
let placeholder = "";

export const draft = () => ({ text: field.value, to: recipient });

export function setDraft({ text, to }) {
  field.value = text;
  writeTo(to);
}

// writeTo makes every line private, until it is called with "".
export function writeTo(name) {
  recipient = name;
  $("recipient").hidden = !name;
  $("recipient-name").textContent = name;
  $("compose").classList.toggle("whispering", Boolean(name));
  field.placeholder = name ? `Private message to ${name}` : placeholder;
}

export function describe(you, room) {
  placeholder = `Message #${room} as ${you}`;
  $("own-name").textContent = you;
  writeTo(recipient);
}

const lineOf = ({ text, to }) => (to && !speaksToNobody.test(text) ? `/msg ${to} ${text.replace(/^\s*\/\//, "/")}` : text);

// edit puts a line back. What was being typed takes its place in the log, so that neither is lost.
function edit(unsent) {
  if (field.value.trim()) keep(draft());
  setDraft(unsent);
  field.focus();
}

const keep = (unsent) => log.addUnsent("Not sent:", lineOf(unsent), () => edit(unsent));

export function inDoubt(line) {
  log.addUnsent("This may not have been sent:", line, () => edit({ text: line, to: "" }));
}

// A refused line comes back selected, so that typing on replaces it. The log keeps it either way.
function refused(unsent) {
  keep(unsent);
  if (field.value || recipient !== unsent.to) return;
  field.value = unsent.text;
  field.setSelectionRange(0, unsent.text.length);
}

$("compose").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = draft();
  if (typed.text.trim() && send(lineOf(typed), (accepted) => accepted || refused(typed))) field.value = "";
  field.focus();
});
$("end-private").addEventListener("click", () => {
  writeTo("");
  field.focus();
});
field.addEventListener("keydown", ({ key, isComposing }) => {
  if (key === "Escape" && !isComposing) writeTo("");
});
