// Who and where we are, and what each message and control does about it.
import * as composer from "./composer.js";
import { $ } from "./dom.js";
import * as link from "./link.js";
import * as log from "./log.js";
import { closePanel, onPick, showMembers, showRooms } from "./panels.js";
import * as tab from "./tab.js";

let you = tab.firstName;
let room = roomInAddress();
let unread = 0;
const inDoubtBeforeReload = tab.earlier.inDoubt ?? [];

function roomInAddress() {
  return new URLSearchParams(`room=${location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)}`).get("room");
}

function showEvent(event) {
  log.add(event, you);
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
  tab.rememberName(view.name, view.name !== you);
  if ($("name").value === $("name").defaultValue) $("name").value = view.name; // else it is being edited
  $("name").defaultValue = view.name;
  ({ name: you, room } = view);
  $("room").textContent = room;
  composer.describe(you, room);
  log.enter(view);
  inDoubtBeforeReload.splice(0).forEach(composer.inDoubt);
  showAddress();
  showTitle();
}

const views = { you: showPlace, who: (view) => showMembers(view, you), rooms: (view) => showRooms(view, room) };

function backToComposer() {
  closePanel();
  $("line").focus();
}

// onCommand has a form send its field as a command. What was typed stays until the server accepts it.
function onCommand(command, field) {
  $(command).addEventListener("submit", (event) => {
    event.preventDefault();
    const typed = field.value;
    link.send(`/${command} ${typed}`, (accepted) => accepted && field.value === typed && $(command).reset());
    backToComposer();
  });
}

onCommand("join", $("new-room"));
onCommand("nick", $("name"));
onPick("rooms", (name) => {
  if (name !== room) link.send(`/join ${name}`);
  backToComposer();
});
onPick("who", (name) => {
  if (name === you) return $("name").select();
  composer.writeTo(name);
  backToComposer();
});
$("rename").addEventListener("click", () => $("name").select());
$("rejoin").addEventListener("click", () => {
  link.connect();
  backToComposer();
});
addEventListener("hashchange", () => link.send(`/join ${roomInAddress() || "lobby"}`) || showAddress());
document.addEventListener("visibilitychange", () => {
  unread = 0;
  showTitle();
});

if (tab.earlier.draft) composer.setDraft(tab.earlier.draft);
tab.onLeaving(() => ({ draft: composer.draft(), inDoubt: [...inDoubtBeforeReload, ...link.linesInDoubt()] }));
link.start({
  query: () => ({ token: tab.token, name: you, room }),
  receive: (message) => (views[message.kind] ?? showEvent)(message),
  inDoubt: composer.inDoubt,
});
