// The lines of the current room, and of those visited lately.
import { $, avatar, element, tinted } from "./dom.js";

const maxLines = 1000;
const maxRooms = 20;
const groupMillis = 5 * 60 * 1000;

const log = $("log");
const clock = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const visited = new Map();
let current = newRoom();
let following = true;
let position = 0;
let scrollPending = false;

// heardUpTo is the id of the latest line said in the room, as far as this page knows.
function newRoom() {
  return { list: element("div", "lines"), ids: new Set(), last: null, opened: 0, heardUpTo: 0 };
}

// enter shows a room, with the recent lines that the server sends on entering it.
export function enter({ name: you, room, recent = [], opened, dropped = 0 }) {
  const key = room.toLowerCase();
  current = visited.get(key) ?? newRoom();
  visited.delete(key);
  visited.set(key, current);
  if (visited.size > maxRooms) visited.delete(visited.keys().next().value);
  if (log.firstChild !== current.list) {
    log.replaceChildren(current.list);
    follow();
  }
  if (!opened) return; // only our name has changed
  markGap(opened, dropped);
  current.opened = opened;
  for (const event of recent) add(event, you);
  current.heardUpTo = recent.at(-1)?.id ?? dropped;
}

function markGap(opened, dropped) {
  const sameRoom = opened === current.opened;
  if (current.opened && dropped > (sameRoom ? current.heardUpTo : 0)) {
    add({ kind: "gap", text: "Lines said while you were away are missing here" });
  } else if (!sameRoom && current.heardUpTo) {
    add({ kind: "gap", text: "The room was opened anew, so lines may be missing here" });
  }
}

// add shows an event, unless it is there already, as recent lines are after a reconnection.
export function add(event, you) {
  const { ids, last } = current;
  if (ids.has(event.id)) return;
  if (event.id) ids.add(event.id);
  if (ids.size > maxLines) ids.delete(ids.values().next().value);
  if (event.room) current.heardUpTo = event.id;

  const continued = event.kind === "said" && last?.kind === "said" && last.from === event.from &&
    event.time - last.time < groupMillis;
  const row = event.from ? spoken(event, you) : element("p", event.kind, event.text);
  row.classList.toggle("continued", continued);
  if (event.kind === "notice" && event.text.startsWith("/")) row.classList.add("help");
  append(row, event);
  if (!following && event.from) $("latest").hidden = false;
}

// addUnsent shows a line of our own that did not get through, with a button that calls edit.
export function addUnsent(label, line, edit) {
  const button = element("button", "", "Edit");
  const row = element("p", "unsent", label, " ", element("bdi", "", line), " ", button);
  button.addEventListener("click", edit);
  append(row, null);
}

function append(row, event) {
  current.last = event;
  current.list.append(row);
  if (current.list.childElementCount > maxLines) current.list.firstChild.remove();
  if (following) scrollSoon();
}

function spoken({ kind, from, to, text, time }, you) {
  const date = new Date(time);
  const stamp = element("time", "", (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date));
  stamp.dateTime = date.toISOString();
  const author = tinted(element("bdi", "author", from), from);
  const body = element("p", "text", text);
  body.dir = "auto";

  const heading = element("p", "heading", author, " ");
  if (kind === "private") heading.append(element("span", "tag", "private, to ", element("bdi", "", to === you ? "you" : to)), " ");
  heading.append(stamp);
  if (kind === "acted") body.prepend(element("bdi", "", from), " ");

  const row = element("div", `spoken ${kind}`, avatar(from), heading, body);
  row.classList.toggle("mention", from !== you && mentions(text, you));
  return row;
}

function mentions(text, name) {
  return text.toLowerCase().split(/[\s@:,]+/).some((word) => [word, word.replace(/[.!?]+$/, "")].includes(name.toLowerCase()));
}

export function follow() {
  following = true;
  position = 0;
  $("latest").hidden = true;
  scrollSoon();
}

// One layout for each frame, however many lines came.
function scrollSoon() {
  if (scrollPending) return;
  scrollPending = true;
  requestAnimationFrame(() => {
    scrollPending = false;
    if (following) log.scrollTop = log.scrollHeight;
    position = log.scrollTop;
  });
}

log.append(current.list);
log.addEventListener("scroll", () => {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  following = atEnd || (following && log.scrollTop >= position);
  position = log.scrollTop;
  if (following) $("latest").hidden = true;
});
new ResizeObserver(() => following && scrollSoon()).observe(log);
$("latest").addEventListener("click", () => {
  follow();
  $("line").focus();
});
