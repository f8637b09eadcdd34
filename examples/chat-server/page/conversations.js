// Private lines. They belong to no room, so they come along to every room, and outlast a reload.
import * as composer from "./composer.js";
import { $ } from "./dom.js";
import * as log from "./log.js";
import { closePanel, onPick, showConversations } from "./panels.js";
import * as people from "./people.js";
import { rowOf } from "./rows.js";
import * as tab from "./tab.js";

const maxLines = 500;

// Each line has its event, our name at the time, and the other person.
const rows = new Map(); // from a line to its row, oldest first

// add shows a private line, or the news that one may not have arrived. The server may send a line twice.
export function add(event, me) {
  if (event.id && [...rows.keys()].some((line) => line.event.id === event.id)) return;
  const other = event.toId === me.id ? { id: event.fromId, name: event.from } : { id: event.toId, name: event.to };
  show({ event, you: me.name, other });
  showList();
}

function show(line) {
  const row = rowOf(line.event, line.you);
  row.addEventListener("click", ({ target }) => target.closest(".reply, .avatar") && reply(line));
  log.pin(row);
  rows.set(line, row);
  if (rows.size <= maxLines) return;
  const [[oldest, oldestRow]] = rows;
  log.unpin(oldestRow);
  rows.delete(oldest);
}

// latestLines maps the id of each other person to the latest line between us.
const latestLines = () => new Map([...rows.keys()].filter(({ event }) => event.from).map((line) => [line.other.id, line]));

export function showList() {
  showConversations([...latestLines().values()].map(({ other }) => people.renamed(other)));
}

function reply({ other }) {
  composer.writeTo(other);
  closePanel();
  $("line").focus();
}

onPick("conversations", (id) => {
  const line = latestLines().get(id);
  reply(line);
  log.reveal(rows.get(line));
});

tab.keep("conversations", () => [...rows.keys()])?.forEach(show);
showList();
