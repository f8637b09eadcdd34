// The lines of the current room, and of those visited lately.
import { $, element } from "./dom.js";
import { rowOf } from "./rows.js";

const maxLines = 1000;
const maxRooms = 20;
const groupMillis = 5 * 60 * 1000;

const log = $("log");
const visited = new Map();
const pinned = new Map(); // from a row to the key of its room
let current = newRoom();
let following = true;
let position = 0;
let scrollPending = false;

// heardUpTo is the id of the latest line said in the room, as far as this page knows.
function newRoom(key) {
  return { key, list: element("div", "lines"), ids: new Set(), last: null, opened: 0, heardUpTo: 0 };
}

// enter shows a room, with the recent lines that the server sends on entering it.
export function enter({ name: you, room, recent = [], opened, dropped = 0 }) {
  const key = room.toLowerCase();
  current = visited.get(key) ?? newRoom(key);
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
  [...pinned.keys()].filter(belongsHere).forEach(bringBack);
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
  const row = rowOf(event, you);
  row.classList.toggle("continued", continued);
  append(row, event);
}

// pin shows a row now, and again whenever its room is entered. A row with no room comes along to every room.
export function pin(row, room) {
  pinned.set(row, room?.toLowerCase());
  if (belongsHere(row)) append(row, null);
}

export const unpin = (row) => pinned.delete(row);

const belongsHere = (row) => [undefined, current.key].includes(pinned.get(row));

// Lines of the same millisecond are in the order of their ids.
const isLater = (a, b) => (a.time === b.time ? a.id - b.id : a.time - b.time) > 0;

// bringBack puts a pinned row before the first line that came after it.
function bringBack(row) {
  if (row.parentNode === current.list) return;
  const later = [...current.list.children].find((other) => isLater(other.dataset, row.dataset));
  current.list.insertBefore(row, later ?? null);
}

export function reveal(row) {
  bringBack(row);
  row.scrollIntoView({ block: "nearest" });
}

// Lines that are still on their way stay at the bottom.
function append(row, event) {
  let above = current.list.lastChild;
  if (!row.matches(".pending")) {
    current.last = event;
    while (above?.matches(".pending")) above = above.previousSibling;
  }
  current.list.insertBefore(row, above ? above.nextSibling : current.list.firstChild);
  if (current.list.childElementCount > maxLines) current.list.firstChild.remove();
  if (following) scrollSoon();
  else if (row.matches(".spoken")) $("latest").hidden = false;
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
