// The field where lines are typed. Text in it never passes from a person to anyone
// else: when the audience changes, the text moves to the outbox with its own audience.
import { $ } from "./dom.js";
import { addressed, sameAudience } from "./draft.js";
import * as outbox from "./outbox.js";
import * as people from "./people.js";
import * as tab from "./tab.js";

let field = $("line");
const saved = tab.keep("draft", () => draft());
let { to, room } = saved ?? {};
let you = "";

export const draft = () => ({ text: field.value, to, room });

// writeTo makes every line private to a person, until it is called with none.
// What was typed for the room comes along, since the person could have read it there.
export function writeTo(person) {
  if (to && to.id !== person?.id) setAside();
  to = person;
  showAudience();
}

// leaveRoom keeps what was typed for a room in that room.
export function leaveRoom() {
  if (!to) setAside();
}

export function describe(view) {
  ({ name: you, room } = view);
  $("own-name").textContent = you;
  showAudience();
}

export function showAudience() {
  to &&= people.renamed(to);
  $("recipient").hidden = !to;
  $("recipient-name").textContent = to?.name ?? "";
  $("compose").classList.toggle("whispering", Boolean(to));
  field.placeholder = to ? `Private message to ${to.name}` : you && `Message #${room} as ${you}`;
}

function setAside() {
  if (field.value.trim()) outbox.keep(addressed(draft()));
  // Undo would bring the text back, and only a new field is sure to have no history.
  const old = field, focused = document.activeElement === old;
  field = old.cloneNode();
  field.value = "";
  old.replaceWith(field);
  if (focused) field.focus();
}

// A refused line comes back selected, so that typing on replaces it. The outbox keeps it either way.
function offerAgain(typed) {
  if (field.value || !sameAudience(typed, draft())) return;
  field.value = typed.text;
  field.setSelectionRange(0, typed.text.length);
}

outbox.onEdit((line) => {
  setAside();
  writeTo(line.to);
  field.value = line.text;
  field.focus();
});
$("compose").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = draft();
  const wentOut = typed.text.trim() && outbox.send(addressed(typed), () => offerAgain(typed));
  if (wentOut) field.value = "";
  field.focus();
});
$("end-private").addEventListener("click", () => {
  writeTo();
  field.focus();
});
$("compose").addEventListener("keydown", ({ key, isComposing }) => {
  if (key === "Escape" && !isComposing) writeTo();
});

field.value = saved?.text ?? "";
showAudience();
