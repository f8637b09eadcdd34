// Who and where we are, and what each message and control does about it.
import * as composer from "./composer.js";
import * as conversations from "./conversations.js";
import { $ } from "./dom.js";
import { isCommand, isMsgCommand } from "./draft.js";
import * as link from "./link.js";
import * as log from "./log.js";
import * as outbox from "./outbox.js";
import { closePanel, onPick, showMembers, showRooms } from "./panels.js";
import * as people from "./people.js";
import * as tab from "./tab.js";

let me = { id: "", name: tab.ownName };
let room = roomInAddress();
let unread = 0;

function roomInAddress() {
  return new URLSearchParams(`room=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("room");
}

function showEvent(event) {
  if (event.toId) conversations.add(event, me);
  else log.add(event, me.name);
  if (event.toId && event.id && event.fromId === me.id) outbox.echoed(event);
  if (event.from && document.hidden) unread++;
  if (event.kind === "refusal") showAddress();
  showTitle();
}

function showTitle() {
  document.title = `${unread ? `(${unread}) ` : ""}#${room || "lobby"} · evloop chat`;
}

function showAddress() {
  if (room && roomInAddress() !== room) history.replaceState(null, "", `#${encodeURIComponent(room)}`);
}

function showPlace(view) {
  tab.rememberName(view.name, view.name !== me.name);
  if ($("name").value === $("name").defaultValue) $("name").value = view.name; // else it is being edited
  $("name").defaultValue = view.name;
  me = { id: view.member, name: view.name };
  room = view.room;
  $("room").textContent = room;
  composer.describe(view);
  log.enter(view);
  showAddress();
  showTitle();
}

function showPeople(view) {
  people.update(view);
  showMembers(view, me.name);
  composer.showAudience();
  conversations.showList();
}

const views = { you: showPlace, who: showPeople, rooms: (view) => showRooms(view, room) };

// connected gets the first view of each connection, in which we may not be where we were.
function connected(view) {
  const typedIn = composer.draft().room;
  if (typedIn && typedIn !== view.room) composer.leaveRoom();
  showPlace(view);
  outbox.confirm(view.receipts ?? []).forEach(showArrived);
}

// showArrived stands in for a lost echo of a private line. The room's lines come again by themselves.
function showArrived(line) {
  const { text, to } = line;
  if (isMsgCommand(line)) showEvent({ kind: "notice", text: `this was sent after all: ${text}` });
  if (!to || isCommand(line)) return;
  showEvent({ kind: "private", from: me.name, fromId: me.id, to: to.name, toId: to.id, text, time: Date.now() });
}

function join(name, answered) {
  const wentOut = link.send(`/join ${name}`, answered);
  if (wentOut) composer.leaveRoom();
  else showAddress();
}

function backToComposer() {
  closePanel();
  $("line").focus();
}

// onSubmit has a form send its field. What was typed stays until the server accepts it.
function onSubmit(field, send) {
  field.form.addEventListener("submit", (event) => {
    event.preventDefault();
    const typed = field.value;
    send(typed, (accepted) => accepted && field.value === typed && field.form.reset());
    backToComposer();
  });
}

onSubmit($("new-room"), join);
onSubmit($("name"), (name, answered) => link.send(`/nick ${name}`, answered));
onPick("rooms", (name) => {
  if (name !== room) join(name);
  backToComposer();
});
onPick("who", (name) => {
  if (name === me.name) return $("name").select();
  composer.writeTo(people.named(name));
  backToComposer();
});
$("rename").addEventListener("click", () => $("name").select());
$("rejoin").addEventListener("click", () => {
  link.connect();
  backToComposer();
});
addEventListener("hashchange", () => join(roomInAddress() || "lobby"));
document.addEventListener("visibilitychange", () => {
  unread = 0;
  showTitle();
});

link.start({
  query: () => ({ token: tab.token, name: me.name, wish: tab.wishedName, room }),
  connected,
  receive: (message) => (views[message.kind] ?? showEvent)(message),
  lost: outbox.doubt,
});
